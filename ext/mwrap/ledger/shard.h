/*
 * A shard is a lock, a queue of events and a set of counters. Each region belongs to one shard,
 * whose lock covers the region's records, its events, and their counting.
 *
 * Threads that take turns, as Ruby's do, all stay in shard 0. A thread that often collides with
 * another moves to a shard of its own, with the regions that it allocates in. A block may be
 * counted in one shard and its free in another, so only the sum over all shards has a meaning.
 *
 * The only locks that may be taken under a shard's are the index's, the pool's, private
 * memory's, the filter's and those of the samples of runs and loads. Several shards are locked only
 * in ascending order.
 */
#pragma once

#include "base/guard.h"
#include "base/lock.h"
#include "ledger/region.h"
#include "ledger/sites.h"

enum { MW_SHARDS = 16, MW_COUNTERS_PER_PAGE = 256, MW_QUEUED_EVENTS = 64 };

/* One site's counters in one shard, since the last reset. */
struct mw_counters {
    uint64_t bytes_allocated;
    uint64_t allocations;
    uint64_t bytes_freed;
    uint64_t frees;
    uint64_t age_total;
    uint64_t temporary; /* frees at age 0 */
    uint64_t bytes_at_peak;
    uint32_t peak_number;
    uint32_t max_age;
};

struct mw_event {
    uintptr_t address; /* plus MW_EVENT_FREE for a free */
    uint64_t detail;   /* an allocation's record, or the generation of a free */
};

enum { MW_EVENT_FREE = 1 };

struct mw_shard {
    _Alignas(128) struct mw_lock lock;
    uint32_t queued;
    /* How many queued events are done; outside mw_apply_queue, non-zero only after a fork. */
    uint32_t applied;
    struct mw_event queue[MW_QUEUED_EVENTS];
    uint64_t bytes_allocated;
    uint64_t bytes_freed;
    /* The part of their difference that is already in peak.c's shared total. */
    int64_t bytes_shared;
    uint32_t peak_number;
    _Atomic int64_t records; /* records added minus records removed */
    uint32_t frees_since_trim;
    uint32_t takeovers;       /* how often a fork has stopped a thread that held the lock */
    int32_t pending_reallocs; /* records that are out of their table, and still counted as live */
    uint32_t spare_count;
    struct mw_counters *spare;
    /* Pages of pointers, since many sites are only frames of stacks and never count. */
    struct mw_counters **pages[(1 << MW_SITE_BITS) / MW_COUNTERS_PER_PAGE];
    /* Static, so that the sites that stand for a lack of memory can always be counted. */
    struct mw_counters *first_page[MW_COUNTERS_PER_PAGE];
    struct mw_counters fixed[MW_FIRST_SITE];
};

MW_SHARED struct mw_shard mw_shards[MW_SHARDS];

/* Finishes mw_shard_lock, whose attempt on `shard` returned `holder_epoch`. */
struct mw_shard *mw_shard_lock_slowly(struct mw_region *region, bool allocating,
                                      struct mw_shard *shard, uint32_t holder_epoch);

/* Locks the region's shard. If `allocating`, contention may move the region to another shard. */
MW_INLINE struct mw_shard *mw_shard_lock(struct mw_region *region, bool allocating)
{
    unsigned number = MW_LOAD(region->shard);
    struct mw_shard *shard = &mw_shards[number];
    uint32_t holder_epoch = mw_lock_attempt(&shard->lock);

    MW_ASSERT(mw_thread_state == MW_THREAD_BUSY);
    if (MW_LIKELY(holder_epoch == 0 && MW_ACQUIRE(region->shard) == number))
        return shard;
    return mw_shard_lock_slowly(region, allocating, shard, holder_epoch);
}

/*
 * Hands the region to the calling thread's shard. The queue must be empty, and nothing more may
 * be done with the region before unlocking.
 */
void mw_shard_adopt(struct mw_region *region);

/*
 * Locks every shard in use and applies its queue, for a consistent reading. Returns how many it
 * locked.
 */
unsigned mw_shards_lock_all(void);
void mw_shards_unlock_all(unsigned count);

/* An estimate, because it takes no lock. */
size_t mw_shards_record_count(void);

/* NULL until the shard counts something for this site. */
MW_INLINE struct mw_counters *mw_shard_counters(const struct mw_shard *shard, uint32_t site)
{
    struct mw_counters **page = shard->pages[site / MW_COUNTERS_PER_PAGE];
    return MW_LIKELY(page) ? page[site % MW_COUNTERS_PER_PAGE] : NULL;
}

/* Makes them if they are missing. NULL when there is no memory. */
struct mw_counters *mw_shard_open_counters(struct mw_shard *shard, uint32_t site);
