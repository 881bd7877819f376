/*
 * Finds items that are numbered from 1 by their hash, in four bytes a slot. The owner keeps the
 * items and serialises additions. Nothing is ever removed. May be used inside malloc.
 *
 * A search takes no lock, but may miss an item while the table grows. So the owner searches again
 * under its lock before it adds one.
 */
#pragma once

#include "base/base.h"

/* A slot has a number, under some bits of its hash that save most visits to other items. */
enum { MW_LOOKUP_NUMBER_BITS = 22, MW_LOOKUP_MOST = (1 << MW_LOOKUP_NUMBER_BITS) - 1 };

/* Start it zeroed. */
struct mw_lookup {
    /* The slots' address plus the logarithm of their count, so that one store replaces both. */
    _Atomic uintptr_t table;
};

struct mw_lookup_table {
    _Atomic uint32_t *slots;
    size_t mask;
};

MW_INLINE struct mw_lookup_table mw_lookup_table(const struct mw_lookup *lookup)
{
    uintptr_t table = MW_ACQUIRE(lookup->table);

    return (struct mw_lookup_table){(void *)(table - table % 64), ((size_t)1 << table % 64) - 1};
}

MW_INLINE uint32_t mw_lookup_tag(uint64_t hash)
{
    return (uint32_t)(hash >> 32) & ~(uint32_t)MW_LOOKUP_MOST;
}

/* Start it with the hash alone. */
struct mw_lookup_search {
    uint64_t hash;
    size_t passed;
};

/* The next number whose item may have the hash, or 0 when there are no more. */
MW_INLINE uint32_t mw_lookup_next(const struct mw_lookup *lookup, struct mw_lookup_search *search)
{
    struct mw_lookup_table table = mw_lookup_table(lookup);
    uint32_t slot;

    while (MW_LIKELY(table.slots) &&
           (slot = MW_ACQUIRE(table.slots[(search->hash + search->passed++) & table.mask]))) {
        if (MW_LIKELY((slot ^ mw_lookup_tag(search->hash)) <= MW_LOOKUP_MOST))
            return slot & MW_LOOKUP_MOST;
    }
    return 0;
}

/*
 * Makes room for `number`, after all below it, whose hashes it may ask for. Returns false when
 * there is no memory.
 */
bool mw_lookup_reserve(struct mw_lookup *lookup, uint32_t number,
                       uint64_t (*hash_of)(const void *owner, uint32_t number), const void *owner);

/* Call once the item can be read. */
void mw_lookup_add(struct mw_lookup *lookup, uint32_t number, uint64_t hash);
