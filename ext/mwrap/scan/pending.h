/*
 * The numbers of the blocks whose pointers are still to be followed. They are taken in sweeps from
 * low to high, so that memory or a core file is read mostly in order.
 */
#pragma once

#include "base/memory.h"

/* A bit of one level is set if a word of the level below has any. Six levels hold 32 bits. */
enum { MW_PENDING_LEVELS = 6, MW_PENDING_SHIFT = 6, MW_PENDING_BITS = 1 << MW_PENDING_SHIFT };

struct mw_pending {
    uint64_t *levels[MW_PENDING_LEVELS];
    uint64_t last;
};

/* For numbers from 1 to `most`. False when there is no memory. */
static inline bool mw_pending_init(struct mw_pending *pending, uint64_t most)
{
    pending->last = 0;
    for (unsigned level = 0; level < MW_PENDING_LEVELS; level++) {
        most >>= MW_PENDING_SHIFT;
        pending->levels[level] = mw_memory_map((most + 1) * sizeof(uint64_t));
        if (!pending->levels[level])
            return false;
    }
    return true;
}

MW_INLINE void mw_pending_add(struct mw_pending *pending, uint64_t number)
{
    for (unsigned level = 0; level < MW_PENDING_LEVELS; level++, number >>= MW_PENDING_SHIFT) {
        uint64_t before = pending->levels[level][number >> MW_PENDING_SHIFT];

        pending->levels[level][number >> MW_PENDING_SHIFT] |= 1ULL << number % MW_PENDING_BITS;
        if (before)
            return;
    }
}

/* The lowest number above `number`, or 0. */
static inline uint64_t mw_pending_above(const struct mw_pending *pending, uint64_t number)
{
    for (unsigned level = 0; level < MW_PENDING_LEVELS; level++, number >>= MW_PENDING_SHIFT) {
        uint64_t later =
            pending->levels[level][number >> MW_PENDING_SHIFT] >> number % MW_PENDING_BITS >> 1;

        if (!later)
            continue;
        number += 1 + (unsigned)__builtin_ctzll(later);
        while (level-- > 0)
            number = number << MW_PENDING_SHIFT |
                     (unsigned)__builtin_ctzll(pending->levels[level][number]);
        return number;
    }
    return 0;
}

/* Removes a number and returns it, or 0 if there is none. */
static inline uint32_t mw_pending_take(struct mw_pending *pending)
{
    uint64_t number = mw_pending_above(pending, pending->last);

    if (!number && pending->levels[MW_PENDING_LEVELS - 1][0]) {
        for (unsigned level = MW_PENDING_LEVELS; level-- > 0;)
            number = number << MW_PENDING_SHIFT |
                     (unsigned)__builtin_ctzll(pending->levels[level][number]);
    }
    pending->last = number;
    for (unsigned level = 0; level < MW_PENDING_LEVELS; level++, number >>= MW_PENDING_SHIFT) {
        if (pending->levels[level][number >> MW_PENDING_SHIFT] &=
            ~(1ULL << number % MW_PENDING_BITS))
            break;
    }
    return (uint32_t)pending->last;
}
