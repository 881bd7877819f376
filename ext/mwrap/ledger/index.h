/*
 * From an address to its region: a radix tree of two levels whose leaves are never freed.
 * It needs no lock, and may be used inside malloc.
 */
#pragma once

#include "ledger/region.h"

/* Linux maps nothing above 48 bits unless asked to. Some CPUs keep a tag in the top byte. */
enum {
    MW_ADDRESS_BITS = 48,
    MW_LEAF_BITS = 14,
    MW_LEAF_REGIONS = 1 << MW_LEAF_BITS,
    MW_LEAVES = 1 << (MW_ADDRESS_BITS - MW_LEAF_BITS - MW_REGION_BITS),
    MW_GROUP_REGIONS = MW_LEAF_REGIONS / 64,
};

struct mw_leaf {
    struct mw_region regions[MW_LEAF_REGIONS];
    _Atomic uint64_t groups_used; /* a bit for each MW_GROUP_REGIONS regions */
    _Atomic(struct mw_leaf *) older;
    uintptr_t start;
};

MW_SHARED _Atomic(struct mw_leaf *) mw_leaves[MW_LEAVES];

/* NULL when nothing was ever recorded near the address. */
MW_INLINE struct mw_region *mw_index_find(uintptr_t address)
{
    uintptr_t leaf_number = address << 8 >> (8 + MW_LEAF_BITS + MW_REGION_BITS);
    if (MW_UNLIKELY(leaf_number >= MW_LEAVES))
        return NULL;

    struct mw_leaf *leaf = MW_ACQUIRE(mw_leaves[leaf_number]);
    if (MW_UNLIKELY(!leaf))
        return NULL;
    return &leaf->regions[(address >> MW_REGION_BITS) % MW_LEAF_REGIONS];
}

/* A faster mw_index_find, for an address that it has found before. */
MW_INLINE struct mw_region *mw_index_known(uintptr_t address)
{
    struct mw_leaf *leaf =
        MW_LOAD(mw_leaves[(address >> (MW_LEAF_BITS + MW_REGION_BITS)) % MW_LEAVES]);
    return &leaf->regions[(address >> MW_REGION_BITS) % MW_LEAF_REGIONS];
}

/* Call before giving a region its first table. NULL when there is no memory. */
struct mw_region *mw_index_open(uintptr_t address);

/* A walk over the regions that have a table. Start it zeroed; it is zeroed again at the end. */
struct mw_index_walk {
    struct mw_leaf *leaf;
    unsigned next;
};

struct mw_region *mw_index_next(struct mw_index_walk *walk);

/* The first address of the region that the walk has just given. */
MW_INLINE uintptr_t mw_index_start_of(const struct mw_index_walk *walk,
                                      const struct mw_region *region)
{
    return walk->leaf->start + ((uintptr_t)(region - walk->leaf->regions) << MW_REGION_BITS);
}
