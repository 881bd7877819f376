/*
 * The blocks, in the order of their numbers: what is made together is freed together, and a hash
 * table would miss the cache on most calls. Freed ones stay until their room is needed.
 */
#ifndef MR_BLOCKS_H
#define MR_BLOCKS_H

#include <stdbool.h>
#include <stdint.h>

#include "own_memory.h"

#define MR_FREED UINT64_MAX
enum { MR_GUIDES = 1 << 16 };

struct mr_block {
    uint64_t number;
    uint64_t size; /* or MR_FREED */
    void *pointer; /* for whoever makes the calls */
};

struct mr_blocks {
    struct mr_block *all; /* a block's index is its place */
    size_t room;
    size_t used;
    uint64_t first_young; /* from this number on, none has been left out */
    size_t old_count;
    unsigned shift;
    uint32_t guides[MR_GUIDES + 1]; /* the first old place whose number >> shift is at least this */
};

static inline void mr_blocks_release(struct mr_blocks *blocks)
{
    mr_unmap(blocks->all, blocks->room * sizeof(*blocks->all));
    blocks->all = NULL;
}

static inline void mr_blocks_guide(struct mr_blocks *blocks, uint64_t next_number)
{
    uint32_t place = 0;

    blocks->first_young = next_number;
    blocks->old_count = blocks->used;
    while (next_number >> blocks->shift >= MR_GUIDES)
        blocks->shift++;
    for (uint64_t guide = 0; guide <= (next_number >> blocks->shift) + 1; guide++) {
        while (place < blocks->used && blocks->all[place].number >> blocks->shift < guide)
            place++;
        blocks->guides[guide] = place;
    }
}

/* Makes room for `more`, which may change every place. False with no memory. */
static inline bool mr_blocks_reserve(struct mr_blocks *blocks, size_t more, size_t live,
                                     uint64_t next_number)
{
    if (blocks->all && blocks->used + more <= blocks->room)
        return true;

    size_t room = 2 * (live + more) < blocks->room ? blocks->room : 3 * (live + more) + 1;
    struct mr_block *all = blocks->all;
    size_t kept = 0;

    if (room != blocks->room && (room > UINT32_MAX || !(all = mr_map(room * sizeof(*all)))))
        return false;
    for (size_t place = 0; blocks->all && place < blocks->used; place++) {
        if (blocks->all[place].size != MR_FREED)
            all[kept++] = blocks->all[place];
    }
    if (all != blocks->all)
        mr_blocks_release(blocks);
    blocks->all = all;
    blocks->room = room;
    blocks->used = kept;
    mr_blocks_guide(blocks, next_number);
    return true;
}

/* NULL unless it is live. */
static inline struct mr_block *mr_blocks_find(const struct mr_blocks *blocks, uint64_t number)
{
    uint64_t place = blocks->old_count + (number - blocks->first_young);

    if (number < blocks->first_young) {
        const uint32_t *guide = &blocks->guides[number >> blocks->shift];

        place = guide[0];
        for (uint64_t end = guide[1]; place < end;) {
            uint64_t middle = (place + end) / 2;

            if (blocks->all[middle].number < number)
                place = middle + 1;
            else
                end = middle;
        }
    }

    struct mr_block *block = place < blocks->used ? &blocks->all[place] : NULL;
    return block && block->number == number && block->size != MR_FREED ? block : NULL;
}

#endif
