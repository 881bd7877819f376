#include "output/words.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void add_word(struct mw_buffer *buffer, const char *word)
{
    mw_buffer_add(buffer, word, strlen(word) + 1);
}

void mw_add_digits(struct mw_buffer *buffer, uint64_t value)
{
    char digits[24];

    snprintf(digits, sizeof(digits), "%" PRIu64, value);
    add_word(buffer, digits);
}

void mw_add_text(struct mw_buffer *buffer, const char *key, const char *value)
{
    add_word(buffer, key);
    add_word(buffer, value);
}

void mw_add_number(struct mw_buffer *buffer, const char *key, uint64_t value)
{
    add_word(buffer, key);
    mw_add_digits(buffer, value);
}
