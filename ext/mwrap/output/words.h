/* A snapshot's sections of text are words, each ended by a NUL. */
#ifndef MW_OUTPUT_WORDS_H
#define MW_OUTPUT_WORDS_H

#include "output/buffer.h"

void mw_add_digits(struct mw_buffer *buffer, uint64_t value);
void mw_add_text(struct mw_buffer *buffer, const char *key, const char *value);
void mw_add_number(struct mw_buffer *buffer, const char *key, uint64_t value);

#endif
