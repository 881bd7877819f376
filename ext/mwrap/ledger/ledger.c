#include "ledger/ledger.h"

#include "ledger/memory.h"
#include "ledger/pool.h"

/* Tables are left alone while they take less than this, so that churn does not rebuild them. */
enum { TRIM_BYTES_PER_RECORD = 20, TRIM_SLACK_BYTES = 1280 * 1024 };

/* What one call of mw_ledger_trim may do, which bounds the pause. */
enum { TRIM_VISITS = 2048, TRIM_MOVED_RECORDS = 8 * MW_FREES_PER_TRIM };

void (*mw_ledger_on_watched_free)(uintptr_t address, size_t size);

bool mw_ledger_init(void)
{
    mw_lock_init();
    /* Shard 0 can always count the reserved sites, and so what was dropped. */
    return mw_shard_open_counters(&mw_shards[0], MW_SITE_DROPPED) && mw_sites_init();
}

static void count_dropped(size_t size)
{
    struct mw_shard *shard = &mw_shards[0];

    mw_lock(&shard->lock);
    mw_count_allocation(shard, mw_shard_counters(shard, MW_SITE_DROPPED), size);
    mw_unlock(&shard->lock);
}

/* With no memory for counters here, uses a shard that has some: the allocation's has. */
static void count_free_and_unlock(struct mw_shard *shard, struct mw_block block,
                                  uint32_t generation)
{
    uint32_t site = mw_record_site(block.record);
    struct mw_counters *counters = NULL;

    if (site != MW_SITE_NONE) {
        counters = mw_shard_open_counters(shard, site);
        for (unsigned i = 0; !counters && i < MW_SHARDS; i++) {
            mw_unlock(&shard->lock);
            shard = &mw_shards[i];
            mw_lock(&shard->lock);
            counters = mw_shard_counters(shard, site);
        }
    }
    if (counters)
        mw_count_free(shard, counters, block.size, mw_record_age(block.record, generation));
    mw_unlock(&shard->lock);
}

/* Accounts for a record that has just left the region. */
static struct mw_block release(struct mw_shard *shard, struct mw_region *region, uintptr_t address,
                               mw_record record)
{
    struct mw_block block = {record & ~MW_RECORD_WATCHED, mw_region_block_size(region, record)};

    if (mw_record_size(record) == MW_SIZE_BIG)
        region->big_size = 0;
    if (record & MW_RECORD_WATCHED)
        mw_ledger_on_watched_free(address, block.size);
    mw_increment(&shard->records_removed);
    return block;
}

void mw_ledger_finish_removal(struct mw_shard *shard, uintptr_t address, mw_record record,
                              uint32_t generation)
{
    struct mw_block block = release(shard, mw_index_find(address), address, record);
    bool trim_is_due = MW_LOAD(shard->records_removed) % MW_FREES_PER_TRIM == 0;

    count_free_and_unlock(shard, block, generation);
    if (trim_is_due)
        mw_ledger_trim();
}

bool mw_ledger_remove_locked(struct mw_shard *shard, uintptr_t address, uint32_t generation)
{
    struct mw_region *region = mw_index_find(address);
    struct mw_place place = mw_region_find(region, mw_key(address));

    if (!place.bucket) {
        mw_unlock(&shard->lock);
        return false;
    }
    mw_ledger_finish_removal(shard, address, mw_region_remove(region, place), generation);
    return true;
}

/*
 * A record that clashes with a new block is of one that was freed behind the hooks' back.
 * Counts such frees now, and returns the region's shard, locked again.
 */
static struct mw_shard *evict_stale(struct mw_shard *shard, struct mw_region *region,
                                    uintptr_t address, size_t size, uint32_t generation)
{
    for (;;) {
        struct mw_place stale = mw_region_find(region, mw_key(address));
        if (!stale.bucket && size >= MW_SIZE_BIG && region->big_size)
            stale = mw_region_find_big(region);
        if (MW_LIKELY(!stale.bucket))
            return shard;

        uintptr_t stale_address = address - (uint16_t)address + stale.bucket->keys[stale.slot] - 1;
        mw_ledger_finish_removal(shard, stale_address, mw_region_remove(region, stale), generation);
        shard = mw_shard_lock(region, false);
    }
}

/* The address must be absent. Returns false when there is no memory. */
static bool insert(struct mw_shard *shard, struct mw_region *region, uintptr_t address,
                   struct mw_block block)
{
    if (!MW_LOAD(region->table))
        mw_index_open(address);
    if (block.size >= MW_SIZE_BIG)
        region->big_size = block.size;
    if (!mw_region_insert(region, mw_key(address), block.record))
        return false;
    mw_increment(&shard->records_added);
    return true;
}

void mw_ledger_add_locked(struct mw_shard *shard, uintptr_t address, size_t size,
                          struct mw_origin origin)
{
    struct mw_region *region = mw_index_find(address);
    struct mw_block block = {mw_record_pack(size, origin.site, origin.generation), size};

    shard = evict_stale(shard, region, address, size, origin.generation);

    bool is_new_region = !MW_LOAD(region->table);
    struct mw_counters *counters = mw_shard_open_counters(shard, origin.site);
    bool added = counters && insert(shard, region, address, block);
    if (added)
        mw_count_allocation(shard, counters, size);
    if (is_new_region)
        mw_shard_adopt(region);
    mw_unlock(&shard->lock);
    if (!added)
        count_dropped(size);
}

MW_COLD void mw_ledger_add_to_new_region(uintptr_t address, size_t size, struct mw_origin origin)
{
    struct mw_region *region = mw_index_open(address);

    if (region)
        mw_ledger_add_locked(mw_shard_lock(region, true), address, size, origin);
    else
        count_dropped(size);
}

bool mw_ledger_watch(uintptr_t address, size_t size)
{
    struct mw_region *region = mw_index_open(address);
    if (!region)
        return false;

    struct mw_shard *shard = mw_shard_lock(region, false);
    struct mw_place place = mw_region_find(region, mw_key(address));
    mw_record *record = place.bucket ? &place.bucket->records[place.slot] : NULL;
    bool watched = record && mw_region_block_size(region, *record) >= size;

    if (watched) {
        *record |= MW_RECORD_WATCHED;
    } else if (!record && (size < MW_SIZE_BIG || !region->big_size)) {
        mw_record untracked = mw_record_pack(size, MW_SITE_NONE, 0) | MW_RECORD_WATCHED;
        watched = insert(shard, region, address, (struct mw_block){untracked, size});
    }
    mw_unlock(&shard->lock);
    return watched;
}

bool mw_ledger_detach(uintptr_t address, struct mw_block *block)
{
    struct mw_region *region = mw_index_find(address);
    if (!region)
        return false;

    struct mw_shard *shard = mw_shard_lock(region, false);
    struct mw_place place = mw_region_find(region, mw_key(address));
    if (place.bucket)
        *block = release(shard, region, address, mw_region_remove(region, place));
    mw_unlock(&shard->lock);
    return place.bucket && mw_record_site(block->record) != MW_SITE_NONE;
}

void mw_ledger_reattach(uintptr_t address, struct mw_block block, uint32_t generation)
{
    struct mw_region *region = mw_index_find(address);
    struct mw_shard *shard = mw_shard_lock(region, false);

    shard = evict_stale(shard, region, address, block.size, generation);
    if (insert(shard, region, address, block)) {
        mw_unlock(&shard->lock);
    } else {
        /* Its free will not be seen, so it must not stay live at its site. */
        count_free_and_unlock(shard, block, generation);
        count_dropped(block.size);
    }
}

void mw_ledger_settle(uintptr_t address, struct mw_block block, uint32_t generation)
{
    count_free_and_unlock(mw_shard_lock(mw_index_find(address), false), block, generation);
}

static bool tables_are_oversized(size_t records)
{
    return mw_pool_bytes_taken() > TRIM_BYTES_PER_RECORD * records + TRIM_SLACK_BYTES;
}

MW_COLD void mw_ledger_trim(void)
{
    static struct mw_lock trim_lock;
    static struct mw_index_walk saved_walk;

    if (!tables_are_oversized(0))
        return;

    size_t records = mw_shards_record_count();
    if (!tables_are_oversized(records) || !mw_try_lock(&trim_lock))
        return;

    struct mw_index_walk walk = saved_walk;
    unsigned moved = 0;
    for (unsigned visits = 0;
         visits < TRIM_VISITS && moved < TRIM_MOVED_RECORDS && tables_are_oversized(records);
         visits++) {
        struct mw_region *region = mw_index_next(&walk);
        if (!region)
            continue;

        struct mw_shard *shard = mw_shard_lock(region, false);
        if (mw_region_shrink(region))
            moved += region->count;
        mw_unlock(&shard->lock);
    }
    saved_walk = walk;
    mw_unlock(&trim_lock);
}
