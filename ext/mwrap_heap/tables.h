/* The containers that the graph is made of. Start each zeroed. None of them aborts without memory.
 */
#ifndef MH_TABLES_H
#define MH_TABLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline uint64_t mh_mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word ^ 0x243f6a8885a308d3U) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

struct mh_text {
    const char *bytes; /* NULL for none */
    size_t length;
};

uint64_t mh_hash_text(struct mh_text text);

/* Makes room for `count` items in an array that has `*room`. False if there is no memory. */
bool mh_grow(void *array_pointer, size_t *room, size_t count, size_t item_size);

/* Sums by a key of two words, in order of first appearance. */
struct mh_sum {
    uint64_t key[2];
    uint64_t count;
    uint64_t bytes;
    uint32_t example;
    uint32_t next;
};

struct mh_sums {
    struct mh_sum *all;
    size_t count;
    size_t room;
    uint32_t *buckets;
    size_t bucket_count;
};

/* NULL if there is none. */
struct mh_sum *mh_sum_find(const struct mh_sums *sums, uint64_t first, uint64_t second);

/* Finds or adds. NULL if there is no memory. The result is valid until the next call. */
struct mh_sum *mh_sum_for(struct mh_sums *sums, uint64_t first, uint64_t second);
bool mh_sum_add(struct mh_sums *sums, uint64_t first, uint64_t second, uint32_t node,
                uint64_t bytes);
void mh_sums_free(struct mh_sums *sums);

/* Strings, each stored once and numbered from 1. */
struct mh_strings {
    struct mh_sums
        index; /* by hash and a probe number; `bytes` is the offset, `count` the length */
    char *bytes;
    size_t length;
    size_t room;
};

/* 0 if there is no memory. */
uint32_t mh_string_number(struct mh_strings *strings, struct mh_text text);
struct mh_text mh_string(const struct mh_strings *strings, uint32_t number);
void mh_strings_free(struct mh_strings *strings);

#endif
