/*
 * The records of the blocks that start in one 64 KiB of address space, in a small hash table.
 * Blocks that are used together lie together, so their records share few cache lines.
 *
 * Everything here needs the lock of the region's shard.
 */
#pragma once

#include "ledger/bucket.h"

enum { MW_REGION_BITS = 16, MW_REGION_SIZE = 1 << MW_REGION_BITS };

struct mw_region {
    /*
     * The buckets' address in the top 48 bits and their count in the low 16, so that one store
     * replaces both.
     */
    _Atomic uint64_t table;
    /* The size of the one block of MW_SIZE_BIG bytes or more that can start in a region. */
    size_t big_size;
    uint64_t watch_filter; /* at least the mw_watch_bit of each free that cannot be queued */
    uint16_t watched;
    uint16_t count; /* never too low; a fork can leave it too high */
    uint16_t capacity;
    _Atomic uint8_t shard;
};

/* The free of the last kind is seen when the queue is applied, and the others at once. */
enum mw_watcher { MW_WATCH_CODE, MW_WATCH_SAMPLE, MW_WATCH_QUEUED_SAMPLE };

struct mw_table {
    struct mw_bucket *buckets;
    unsigned size;
};

/* Where a record is. `bucket` is NULL for none. */
struct mw_slot {
    struct mw_bucket *bucket;
    unsigned index;
};

MW_INLINE struct mw_table mw_region_table(const struct mw_region *region)
{
    uint64_t table = MW_LOAD(region->table);
    return (struct mw_table){(struct mw_bucket *)(table >> 16), (uint16_t)table};
}

MW_INLINE uint16_t mw_key(uintptr_t address)
{
    return (uint16_t)address | 1;
}

/* Fibonacci hashing spreads a run of equal blocks almost evenly. */
MW_INLINE struct mw_bucket *mw_home_bucket(struct mw_table table, uint16_t key)
{
    uint32_t hash = (uint32_t)(key >> 3) * 0x9e3779b1U;
    return &table.buckets[(uint64_t)hash * table.size >> 32];
}

MW_INLINE size_t mw_region_block_size(const struct mw_region *region, mw_record record)
{
    size_t size = mw_record_size(record);
    return MW_LIKELY(size != MW_SIZE_BIG) ? size : region->big_size;
}

MW_INLINE uint64_t mw_watch_bit(uint16_t key)
{
    return (uint64_t)1 << (key >> 4) % 64;
}

MW_INLINE bool mw_region_may_watch(const struct mw_region *region, uint16_t key)
{
    return region->watch_filter & mw_watch_bit(key);
}

/* The fast path of an insertion. Returns false, having done nothing, if the slow path is needed. */
MW_INLINE bool mw_region_insert_at_home(struct mw_region *region, uint16_t key, mw_record record)
{
    if (MW_UNLIKELY(region->count >= region->capacity))
        return false;

    struct mw_bucket *home = mw_home_bucket(mw_region_table(region), key);
    mw_slots free_slots = mw_bucket_match(home, 0);
    if (MW_UNLIKELY(!free_slots || (home->overflowed | mw_bucket_match(home, key))))
        return false;
    region->count++;
    mw_bucket_fill(home, mw_first_slot(free_slots), key, record);
    return true;
}

/* The fast path of a removal, likewise. The region must have a table. */
MW_INLINE bool mw_region_remove_at_home(struct mw_region *region, uint16_t key, mw_record *record)
{
    struct mw_bucket *home = mw_home_bucket(mw_region_table(region), key);
    mw_slots found = mw_bucket_match(home, key);
    if (MW_UNLIKELY(!found))
        return false;

    unsigned slot = mw_first_slot(found);
    *record = home->records[slot];
    home->keys[slot] = 0;
    MW_IN_ORDER();
    region->count--;
    return true;
}

struct mw_slot mw_region_find(const struct mw_region *region, uint16_t key);

/* The key of the record whose size is `big_size`, or 0. */
uint16_t mw_region_big_key(const struct mw_region *region);

void mw_region_watch(struct mw_region *region, struct mw_slot slot, enum mw_watcher why);

/* Call when a watched record has been removed. */
void mw_region_unwatch(struct mw_region *region);

/* The key must be absent. Returns false when there is no memory for the record. */
bool mw_region_insert(struct mw_region *region, uint16_t key, mw_record record);
mw_record mw_region_remove(struct mw_region *region, struct mw_slot slot);

/*
 * Whether the table is too large for its records, or keeps a sparse slab alive. mw_region_refit
 * cures both.
 */
bool mw_region_wastes_memory(const struct mw_region *region);
void mw_region_refit(struct mw_region *region);
