/* Containers. A zeroed one is empty. They report running out of memory, and never abort. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t mh_mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0x243f6a8885a308d3U) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

struct mh_text {
    const char *bytes; /* NULL for none */
    size_t length;
};

static inline bool mh_text_is(struct mh_text text, const char *word)
{
    return text.length == strlen(word) && memcmp(text.bytes, word, text.length) == 0;
}

uint64_t mh_hash_text(struct mh_text text);

/* Grows the array at `*array_pointer` to hold `count` items. False if out of memory. */
bool mh_grow(void *array_pointer, size_t *capacity, size_t count, size_t item_size);

struct mh_sum {
    uint64_t key[2];
    uint64_t count;
    uint64_t bytes;
    uint32_t example; /* the first node that was added */
    uint32_t next;    /* in the same bucket, plus one */
};

/* A hash table of sums by a key of two words. `all` is in order of insertion. */
struct mh_sums {
    struct mh_sum *all;
    size_t count;
    size_t capacity;
    uint32_t *buckets;
    size_t bucket_count;
};

/* Returns NULL if the key is absent. */
struct mh_sum *mh_sum_find(const struct mh_sums *sums, uint64_t first, uint64_t second);

/* Returns NULL if out of memory. The result is valid until the next insertion. */
struct mh_sum *mh_sum_find_or_add(struct mh_sums *sums, uint64_t first, uint64_t second);
bool mh_sum_add(struct mh_sums *sums, uint64_t first, uint64_t second, uint32_t node,
                uint64_t bytes);
void mh_sums_free(struct mh_sums *sums);

/* Interned strings, numbered from 1. */
struct mh_strings {
    /* Keyed by hash and probe. `bytes` is the offset, `count` the length, `example` the number. */
    struct mh_sums index;
    char *bytes;
    size_t length;
    size_t capacity;
};

/* Returns the string's number, or 0 if out of memory. */
uint32_t mh_intern(struct mh_strings *strings, struct mh_text text);
struct mh_text mh_string(const struct mh_strings *strings, uint32_t number);
void mh_strings_free(struct mh_strings *strings);
