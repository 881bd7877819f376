/*
 * A shard is a lock and a set of counters. Each region belongs to one shard, whose lock covers
 * both the region's records and the counting, so an allocation costs one atomic instruction.
 *
 * Threads that take turns, as Ruby's do, all stay in shard 0. A thread that keeps meeting another
 * moves to a shard of its own and takes the regions that it allocates in along. A block may be
 * counted in one shard and its free in another: only the sum over all shards has a meaning.
 *
 * The locks that may be taken under a shard's are the pool's and private memory's.
 */
#ifndef MW_LEDGER_SHARD_H
#define MW_LEDGER_SHARD_H

#include "ledger/lock.h"
#include "ledger/region.h"

enum { MW_SHARDS = 16, MW_SITES_PER_PAGE = 256 };

/* One site's counters in one shard. Only max_age is ever lowered. */
struct mw_counters {
    uint64_t bytes_allocated;
    uint64_t allocations;
    uint64_t bytes_freed;
    uint64_t frees;
    uint64_t age_total;
    uint64_t max_age;
};

struct mw_shard {
    _Alignas(128) struct mw_lock lock;
    uint64_t bytes_allocated;
    uint64_t bytes_freed;
    _Atomic uint64_t records_added;
    _Atomic uint64_t records_removed;
    struct mw_counters *pages[(1 << MW_SITE_BITS) / MW_SITES_PER_PAGE];
};

MW_SHARED struct mw_shard mw_shards[MW_SHARDS];

struct mw_shard *mw_shard_wait(struct mw_region *region, struct mw_shard *attempted,
                               uint32_t holder_epoch, bool allocating);

/* Locks the region's shard. Only a thread that is allocating draws a region to its own shard. */
MW_INLINE struct mw_shard *mw_shard_lock(struct mw_region *region, bool allocating)
{
    unsigned number = MW_LOAD(region->shard);
    struct mw_shard *shard = &mw_shards[number];
    uint32_t holder_epoch = mw_lock_attempt(&shard->lock);

    if (MW_UNLIKELY(holder_epoch != 0 || MW_ACQUIRE(region->shard) != number))
        return mw_shard_wait(region, shard, holder_epoch, allocating);
    return shard;
}

/* Hands the region to the calling thread's shard. Do nothing more with it before unlocking. */
void mw_shard_adopt(struct mw_region *region);

/* Locks every shard in use, for a reading of one instant, and returns their number. */
unsigned mw_shards_lock_all(void);
void mw_shards_unlock_all(unsigned count);

/* Close, but not exact: it takes no lock. */
size_t mw_shards_record_count(void);

/* NULL while the shard has no page for this site. */
MW_INLINE struct mw_counters *mw_shard_counters(const struct mw_shard *shard, uint32_t site)
{
    struct mw_counters *page = shard->pages[site / MW_SITES_PER_PAGE];
    return MW_LIKELY(page) ? &page[site % MW_SITES_PER_PAGE] : NULL;
}

/* Makes the page if it is missing. NULL when there is no memory. */
struct mw_counters *mw_shard_open_counters(struct mw_shard *shard, uint32_t site);

MW_INLINE void mw_count_allocation(struct mw_shard *shard, struct mw_counters *site, size_t size)
{
    shard->bytes_allocated += size;
    site->bytes_allocated += size;
    site->allocations++;
}

MW_INLINE void mw_count_free(struct mw_shard *shard, struct mw_counters *site, size_t size,
                             uint32_t age)
{
    shard->bytes_freed += size;
    site->bytes_freed += size;
    site->frees++;
    site->age_total += age;
    if (MW_UNLIKELY(age > site->max_age))
        site->max_age = age;
}

/* For the counts that other threads read without the lock. Returns the new value. */
MW_INLINE uint64_t mw_increment(_Atomic uint64_t *count)
{
    uint64_t next = MW_LOAD(*count) + 1;
    MW_STORE(*count, next);
    return next;
}

#endif
