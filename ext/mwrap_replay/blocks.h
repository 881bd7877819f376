/*
 * The trace's blocks, in an array sorted by block number. Blocks that are made together tend to be
 * freed together, so this misses the cache far less than a hash table would.
 *
 * Freed blocks stay until the array is full and is compacted. A block that is newer than the last
 * compaction is found by subtraction. An older one is found by a binary search in its range of
 * numbers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "no_malloc.h"

#define MR_FREED UINT64_MAX
enum { MR_RANGES = 1 << 16 };

struct mr_block {
    uint64_t number;
    uint64_t size; /* or MR_FREED */
    void *pointer; /* the decoder leaves this to its caller */
};

struct mr_blocks {
    struct mr_block *all;
    size_t capacity;
    size_t used;
    uint64_t first_new_number;            /* the first block number after the last compaction */
    size_t old_count;                     /* how many blocks that compaction kept */
    unsigned shift;                       /* a block's range is its number >> shift */
    uint32_t range_starts[MR_RANGES + 1]; /* the index of the first old block in each range */
};

static inline void mr_blocks_release(struct mr_blocks *blocks)
{
    mr_unmap(blocks->all, blocks->capacity * sizeof(*blocks->all));
    blocks->all = NULL;
}

static inline void mr_blocks_index_ranges(struct mr_blocks *blocks, uint64_t next_number)
{
    uint32_t index = 0;

    blocks->first_new_number = next_number;
    blocks->old_count = blocks->used;
    while (next_number >> blocks->shift >= MR_RANGES)
        blocks->shift++;
    for (uint64_t range = 0; range <= (next_number >> blocks->shift) + 1; range++) {
        while (index < blocks->used && blocks->all[index].number >> blocks->shift < range)
            index++;
        blocks->range_starts[range] = index;
    }
}

/* Makes room for `more` blocks, which may change every index. False if out of memory. */
static inline bool mr_blocks_reserve(struct mr_blocks *blocks, size_t more, size_t live,
                                     uint64_t next_number)
{
    if (blocks->all && blocks->used + more <= blocks->capacity)
        return true;

    size_t capacity =
        2 * (live + more) < blocks->capacity ? blocks->capacity : 3 * (live + more) + 1;
    struct mr_block *all = blocks->all;
    size_t kept = 0;

    if (capacity != blocks->capacity &&
        (capacity > UINT32_MAX || !(all = mr_map(capacity * sizeof(*all)))))
        return false;
    for (size_t index = 0; blocks->all && index < blocks->used; index++) {
        if (blocks->all[index].size != MR_FREED)
            all[kept++] = blocks->all[index];
    }
    if (all != blocks->all)
        mr_blocks_release(blocks);
    blocks->all = all;
    blocks->capacity = capacity;
    blocks->used = kept;
    mr_blocks_index_ranges(blocks, next_number);
    return true;
}

/* Returns NULL unless the block is live. */
static inline struct mr_block *mr_blocks_find(const struct mr_blocks *blocks, uint64_t number)
{
    uint64_t index = blocks->old_count + (number - blocks->first_new_number);

    if (number < blocks->first_new_number) {
        const uint32_t *range = &blocks->range_starts[number >> blocks->shift];

        index = range[0];
        for (uint64_t end = range[1]; index < end;) {
            uint64_t middle = (index + end) / 2;

            if (blocks->all[middle].number < number)
                index = middle + 1;
            else
                end = middle;
        }
    }

    struct mr_block *block = index < blocks->used ? &blocks->all[index] : NULL;
    return block && block->number == number && block->size != MR_FREED ? block : NULL;
}
