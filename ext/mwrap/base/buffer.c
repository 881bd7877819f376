#include "base/buffer.h"

#include <string.h>

#include "base/memory.h"

enum { FIRST_CAPACITY = 256 * 1024, LONGEST_NUMBER = 10 };

char *mw_buffer_reserve(struct mw_buffer *buffer, size_t size)
{
    if (!buffer->failed && buffer->capacity - buffer->length <= size) {
        size_t capacity = mw_round_up(2 * buffer->length + size + 1, FIRST_CAPACITY);
        char *bytes = buffer->bytes ? mw_memory_remap(buffer->bytes, buffer->capacity, capacity)
                                    : mw_memory_map(capacity);

        buffer->failed = !bytes;
        if (!buffer->failed) {
            buffer->bytes = bytes;
            buffer->capacity = capacity;
        }
    }
    MW_ASSERT(buffer->failed || buffer->length + size < buffer->capacity);
    return buffer->failed ? NULL : buffer->bytes + buffer->length;
}

void mw_buffer_add(struct mw_buffer *buffer, const void *bytes, size_t length)
{
    char *end = mw_buffer_reserve(buffer, length);

    if (end && length > 0) {
        memcpy(end, bytes, length);
        buffer->length += length;
    }
}

void mw_buffer_add_numbers(struct mw_buffer *buffer, const uint64_t *numbers, size_t count)
{
    char *end = mw_buffer_reserve(buffer, count * LONGEST_NUMBER);
    if (!end)
        return;

    for (size_t i = 0; i < count; i++) {
        uint64_t number = numbers[i];

        if (number >> 21) {
            for (int shift = (63 - __builtin_clzll(number)) / 7 * 7; shift > 14; shift -= 7)
                *end++ = (char)(number >> shift | 0x80);
        }
        if (number >> 14)
            *end++ = (char)(number >> 14 | 0x80);
        if (number >> 7)
            *end++ = (char)(number >> 7 | 0x80);
        *end++ = (char)(number & 0x7f);
    }
    buffer->length = (size_t)(end - buffer->bytes);
}

void mw_buffer_release(struct mw_buffer *buffer)
{
    mw_memory_unmap(buffer->bytes, buffer->capacity);
    *buffer = (struct mw_buffer){0};
}
