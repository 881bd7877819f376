/*
 * The ledger records each live block beside the heap, and counts allocations and frees by site.
 * It knows nothing of Ruby: a site is a number from sites.h, and a generation is the caller's
 * clock.
 *
 * Reaching a record usually misses the CPU's cache. So a call only starts fetching the record's
 * bucket and queues an event; the queue is applied when it is full, and before any reading.
 *
 * Any thread may call it, inside malloc, with no ledger lock held. It keeps errno. A thread must
 * not enter it twice at once, as from a signal handler.
 */
#pragma once

#include "ledger/apply.h"
#include "ledger/index.h"
#include "ledger/sampling.h"
#include "ledger/sites.h"

struct mw_origin {
    uint32_t site;
    uint32_t generation;
};

/* Returns false when there is no memory to start with; the ledger must then not be used. */
bool mw_ledger_init(void);

/*
 * Has the watcher told when the block at this address is freed, whether or not it is tracked.
 * Returns false if that cannot be guaranteed.
 */
bool mw_ledger_watch(uintptr_t address, size_t size, enum mw_watcher why);

/* Records a block at no site, for scans and for the breakdown of RSS. */
void mw_ledger_add_untracked(uintptr_t address, size_t size);

/*
 * Counts every live block as freed. For a restart, since frees were not seen while tracking was
 * off.
 */
void mw_ledger_forget_blocks(void);

/* The old block of a realloc, which may yet fail. */
struct mw_pending_realloc {
    enum { MW_UNKNOWN_BLOCK, MW_FREE_QUEUED, MW_RECORD_TAKEN } state;
    struct mw_block block;
    struct mw_move *move; /* if there is one, the caller ends it: see huge.h */
};

/* Call the first before the real realloc, and the second after it. */
void mw_ledger_begin_realloc(struct mw_pending_realloc *pending, uintptr_t address, size_t new_size,
                             uint32_t generation);
void mw_ledger_end_realloc(const struct mw_pending_realloc *pending, uintptr_t address, bool freed,
                           uint32_t generation);

/* mw_ledger_add and mw_ledger_remove without the queue. While sampling, only these may be used. */
void mw_ledger_add_now(uintptr_t address, size_t size, struct mw_origin origin);
void mw_ledger_remove_now(uintptr_t address, uint32_t generation);

MW_INLINE void mw_queue_event(struct mw_shard *shard, const struct mw_region *region,
                              struct mw_event event)
{
    const struct mw_bucket *home = mw_home_bucket(mw_region_table(region), mw_key(event.address));

    MW_ASSERT(!mw_sample_interval && shard->queued < MW_QUEUED_EVENTS);
    __builtin_prefetch(home, 1);
    __builtin_prefetch(home + 1, 1); /* one record in ten is in the next bucket */
    shard->queue[shard->queued] = event;
    MW_IN_ORDER();
    shard->queued++;
}

MW_INLINE bool mw_queue_has_room(const struct mw_shard *shard)
{
    return shard->queued < MW_QUEUED_EVENTS;
}

MW_INLINE void mw_ledger_add(uintptr_t address, size_t size, struct mw_origin origin)
{
    struct mw_region *region = mw_index_find(address);

    if (MW_LIKELY(region && size < MW_SIZE_BIG)) {
        struct mw_shard *shard = mw_shard_lock(region, true);

        if (MW_LIKELY(MW_LOAD(region->table) && mw_queue_has_room(shard))) {
            mw_record record = mw_record_pack(size, origin.site, origin.generation);
            mw_queue_event(shard, region, (struct mw_event){address, record});
            mw_unlock(&shard->lock);
            return;
        }
        mw_unlock(&shard->lock);
    }
    mw_ledger_add_now(address, size, origin);
}

/* Returns false, having done nothing, if the free must be applied at once. */
MW_INLINE bool mw_ledger_queue_free(struct mw_region *region, uintptr_t address,
                                    uint32_t generation)
{
    struct mw_shard *shard = mw_shard_lock(region, false);
    bool queueable = MW_LOAD(region->table) && mw_queue_has_room(shard) &&
                     !mw_region_may_watch(region, mw_key(address));

    if (MW_LIKELY(queueable))
        mw_queue_event(shard, region, (struct mw_event){address | MW_EVENT_FREE, generation});
    mw_unlock(&shard->lock);
    return queueable;
}

/* Call before the real free, or another thread may be handed the address first. */
MW_INLINE void mw_ledger_remove(uintptr_t address, uint32_t generation)
{
    struct mw_region *region = mw_index_find(address);

    if (MW_LIKELY(region) && MW_UNLIKELY(!mw_ledger_queue_free(region, address, generation)))
        mw_ledger_remove_now(address, generation);
}
