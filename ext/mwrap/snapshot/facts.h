/* The PROC section: what a snapshot says about its process. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/*
 * A section of text consists of words, each ended by a NUL. These add a word, or a key and a value.
 */
void mw_add_digits(struct mw_buffer *buffer, uint64_t value);
void mw_add_text(struct mw_buffer *buffer, const char *key, const char *value);
void mw_add_number(struct mw_buffer *buffer, const char *key, uint64_t value);

/* The payload of the PROC section. It needs no GVL. */
void mw_facts_add(struct mw_buffer *buffer, const char *occasion, pid_t pid);

/* The part of it that comes from the system. The reader of cores has its own. */
void mw_add_process_facts(struct mw_buffer *buffer, pid_t pid);

/* The command line, with spaces for the NULs between its words. Returns `text`. */
const char *mw_read_title(char *text, size_t room);
