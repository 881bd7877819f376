/*
 * The ledger records each live block beside the heap, and counts allocations and frees by site.
 * It knows nothing of Ruby: a site is a number from sites.h, and a generation is the caller's clock.
 *
 * Any thread may call it, inside malloc, with no ledger lock held. It keeps errno. A thread must
 * not enter it twice at once, as from a signal handler.
 */
#ifndef MW_LEDGER_LEDGER_H
#define MW_LEDGER_LEDGER_H

#include "ledger/index.h"
#include "ledger/shard.h"
#include "ledger/sites.h"

enum { MW_FREES_PER_TRIM = 4096 };

struct mw_origin {
    uint32_t site;
    uint32_t generation;
};

struct mw_block {
    mw_record record;
    size_t size;
};

/* Returns false when there is no memory to start with; the ledger must then not be used. */
bool mw_ledger_init(void);

/*
 * Asks for `mw_ledger_on_watched_free` to be called when the block at this address goes, whether
 * or not it is tracked. Returns false when there is no memory for that.
 */
bool mw_ledger_watch(uintptr_t address, size_t size);

/* May be called under a shard's lock, so it must not use the ledger. */
MW_SHARED void (*mw_ledger_on_watched_free)(uintptr_t address, size_t size);

/*
 * For realloc, which may fail. Detaching takes the record out but leaves the block counted as
 * live. Follow it with mw_ledger_reattach or mw_ledger_settle.
 */
bool mw_ledger_detach(uintptr_t address, struct mw_block *block);
void mw_ledger_reattach(uintptr_t address, struct mw_block block, uint32_t generation);
void mw_ledger_settle(uintptr_t address, struct mw_block block, uint32_t generation);

/* The uncommon cases of the two below. Those that are given a shard unlock it. */
void mw_ledger_add_to_new_region(uintptr_t address, size_t size, struct mw_origin origin);
void mw_ledger_add_locked(struct mw_shard *shard, uintptr_t address, size_t size,
                          struct mw_origin origin);
bool mw_ledger_remove_locked(struct mw_shard *shard, uintptr_t address, uint32_t generation);
void mw_ledger_finish_removal(struct mw_shard *shard, uintptr_t address, mw_record record,
                              uint32_t generation);
void mw_ledger_trim(void);

MW_INLINE void mw_ledger_add(uintptr_t address, size_t size, struct mw_origin origin)
{
    struct mw_region *region = mw_index_find(address);
    if (MW_UNLIKELY(!region)) {
        mw_ledger_add_to_new_region(address, size, origin);
        return;
    }

    struct mw_shard *shard = mw_shard_lock(region, true);
    struct mw_counters *counters = mw_shard_counters(shard, origin.site);
    if (MW_UNLIKELY(!counters || size >= MW_SIZE_BIG ||
                    !mw_region_insert_at_home(
                        region, mw_key(address),
                        mw_record_pack(size, origin.site, origin.generation)))) {
        mw_ledger_add_locked(shard, address, size, origin);
        return;
    }
    mw_count_allocation(shard, counters, size);
    mw_increment(&shard->records_added);
    mw_unlock(&shard->lock);
}

/* Call before the real free, or another thread may be handed the address first. */
MW_INLINE bool mw_ledger_remove(uintptr_t address, uint32_t generation)
{
    struct mw_region *region = mw_index_find(address);
    if (MW_UNLIKELY(!region))
        return false;

    struct mw_shard *shard = mw_shard_lock(region, false);
    mw_record record;
    if (MW_UNLIKELY(!MW_LOAD(region->table) ||
                    !mw_region_remove_at_home(region, mw_key(address), &record)))
        return mw_ledger_remove_locked(shard, address, generation);

    struct mw_counters *counters = mw_shard_counters(shard, mw_record_site(record));
    if (MW_UNLIKELY(!counters || (record & MW_RECORD_WATCHED) ||
                    mw_record_size(record) == MW_SIZE_BIG)) {
        mw_ledger_finish_removal(shard, address, record, generation);
        return true;
    }
    mw_count_free(shard, counters, mw_record_size(record), mw_record_age(record, generation));
    uint64_t removed = mw_increment(&shard->records_removed);
    mw_unlock(&shard->lock);
    if (MW_UNLIKELY(removed % MW_FREES_PER_TRIM == 0))
        mw_ledger_trim();
    return true;
}

#endif
