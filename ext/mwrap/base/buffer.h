/*
 * A growable byte buffer in private memory. Initialise it to zero. Once an allocation has failed,
 * `failed` is set and additions are ignored.
 */
#pragma once

#include "base/base.h"

struct mw_buffer {
    char *bytes;
    size_t length;
    size_t capacity;
    bool failed;
};

/* Room for this many more bytes, zeroed, at `bytes + length`. NULL if there is no memory. */
char *mw_buffer_reserve(struct mw_buffer *buffer, size_t size);

void mw_buffer_add(struct mw_buffer *buffer, const void *bytes, size_t length);

/*
 * Appends BER-encoded numbers: seven bits a byte, high bits first, and the top bit set on all but
 * the last byte.
 */
void mw_buffer_add_numbers(struct mw_buffer *buffer, const uint64_t *numbers, size_t count);

void mw_buffer_release(struct mw_buffer *buffer);
