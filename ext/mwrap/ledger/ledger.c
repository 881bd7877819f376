#include "ledger/ledger.h"

#include "base/memory.h"
#include "ledger/huge.h"
#include "ledger/peak.h"
#include "ledger/sampling.h"
#include "ledger/trim.h"

bool mw_ledger_init(void)
{
    mw_memory_mark_sparse(mw_leaves, sizeof(mw_leaves));
    mw_fork_init();
    return mw_sites_init();
}

/* Prefetches the address's bucket, so that it arrives while the queue is applied. */
static struct mw_shard *lock_and_apply_queue(struct mw_region *region, uintptr_t address,
                                             bool allocating)
{
    struct mw_shard *shard = mw_shard_lock(region, allocating);

    if (MW_LOAD(region->table))
        __builtin_prefetch(mw_home_bucket(mw_region_table(region), mw_key(address)), 1);
    mw_apply_queue(shard);
    return shard;
}

static void unlock_and_trim(struct mw_shard *shard)
{
    bool trim_is_due = shard->frees_since_trim >= MW_FREES_PER_TRIM;

    if (trim_is_due)
        shard->frees_since_trim = 0;
    mw_unlock(&shard->lock);
    if (trim_is_due)
        mw_trim_tables();
}

static MW_COLD void count_dropped(size_t size)
{
    unsigned shard_count = mw_shards_lock_all();

    mw_count_dropped(&mw_shards[0], size);
    mw_shards_unlock_all(shard_count);
}

void mw_ledger_add_now(uintptr_t address, size_t size, struct mw_origin origin)
{
    struct mw_region *region = mw_index_open(address);
    if (!region) {
        count_dropped(size);
        return;
    }

    struct mw_shard *shard = lock_and_apply_queue(region, address, true);
    bool is_new_region = !MW_LOAD(region->table);
    mw_record record = mw_record_pack(size, origin.site, origin.generation);

    mw_apply_allocation(shard, address, (struct mw_block){record, size});
    mw_peak_observe(shard);
    if (is_new_region)
        mw_shard_adopt(region);
    unlock_and_trim(shard);
}

void mw_ledger_remove_now(uintptr_t address, uint32_t generation)
{
    struct mw_region *region = mw_index_find(address);
    if (!region)
        return;

    struct mw_shard *shard = lock_and_apply_queue(region, address, false);
    struct mw_block block;

    if (mw_take_record(shard, address, &block))
        mw_count_free(shard, block, generation);
    unlock_and_trim(shard);
}

void mw_ledger_add_untracked(uintptr_t address, size_t size)
{
    struct mw_region *region = mw_index_open(address);
    bool recorded = false;

    if (region) {
        struct mw_shard *shard = lock_and_apply_queue(region, address, true);
        struct mw_block untracked = {mw_record_pack(size, MW_SITE_NONE, 0), size};

        recorded = mw_put_record(shard, address, untracked, 0);
        unlock_and_trim(shard);
    }
    if (!recorded)
        count_dropped(0);
}

void mw_ledger_forget_blocks(void)
{
    struct mw_index_walk walk = {0};

    for (struct mw_region *region; (region = mw_index_next(&walk));) {
        struct mw_shard *shard = mw_shard_lock(region, false);
        uintptr_t start = mw_index_start_of(&walk, region);
        struct mw_block block;

        mw_apply_queue(shard);
        /* Removing a record moves no other, so the loop can remove as it goes. */
        for (unsigned i = 0; i < mw_region_table(region).size * MW_BUCKET_SLOTS; i++) {
            uint16_t key =
                mw_region_table(region).buckets[i / MW_BUCKET_SLOTS].keys[i % MW_BUCKET_SLOTS];

            if (key && mw_take_record(shard, start + key - 1, &block))
                mw_count_free(shard, block, mw_record_generation(block.record));
        }
        mw_unlock(&shard->lock);
    }
}

bool mw_ledger_watch(uintptr_t address, size_t size, enum mw_watcher why)
{
    struct mw_region *region = mw_index_open(address);
    if (!region)
        return false;

    struct mw_shard *shard = lock_and_apply_queue(region, address, false);
    struct mw_slot slot = mw_region_find(region, mw_key(address));
    struct mw_block placeholder = {mw_record_pack(size, MW_SITE_NONE, MW_PLACEHOLDER_GENERATION),
                                   size};

    if (!slot.bucket && mw_put_record(shard, address, placeholder, 0))
        slot = mw_region_find(region, mw_key(address));

    bool watched =
        slot.bucket && mw_region_block_size(region, slot.bucket->records[slot.index]) >= size;
    if (watched)
        mw_region_watch(region, slot, why);
    mw_unlock(&shard->lock);
    return watched;
}

/*
 * A small realloc almost never fails, so its free is queued at once, and cancelled if it does fail.
 */
void mw_ledger_begin_realloc(struct mw_pending_realloc *pending, uintptr_t address, size_t new_size,
                             uint32_t generation)
{
    struct mw_region *region = mw_index_find(address);

    pending->state = MW_UNKNOWN_BLOCK;
    pending->move = NULL;
    if (!region || !address || mw_sample_rules_out(address))
        return;
    if (MW_LIKELY(new_size < MW_SIZE_BIG && !mw_sample_interval &&
                  mw_ledger_queue_free(region, address, generation))) {
        pending->state = MW_FREE_QUEUED;
        return;
    }

    struct mw_shard *shard = lock_and_apply_queue(region, address, false);
    if (mw_take_record(shard, address, &pending->block)) {
        pending->state = MW_RECORD_TAKEN;
        pending->move = mw_move_begin((struct mw_placed_block){address, pending->block});
        shard->pending_reallocs++;
    }
    unlock_and_trim(shard);
}

/*
 * If another thread has already applied the free, the record is gone, and the block is counted as
 * dropped.
 */
static MW_COLD void take_back_queued_free(uintptr_t address)
{
    struct mw_shard *shard = mw_shard_lock(mw_index_find(address), false);
    uint32_t position = shard->queued;

    while (position > shard->applied &&
           shard->queue[position - 1].address != (address | MW_EVENT_FREE))
        position--;
    if (position > shard->applied)
        /* Turns it into the free of an address that no block has. */
        shard->queue[position - 1].address += 2;
    else
        mw_count_dropped(shard, 0);
    mw_unlock(&shard->lock);
}

static void settle_taken_record(struct mw_block block, uintptr_t address, bool freed,
                                uint32_t generation)
{
    struct mw_shard *shard = lock_and_apply_queue(mw_index_find(address), address, false);

    shard->pending_reallocs--;
    if (freed) {
        mw_count_free(shard, block, generation);
    } else if (!mw_put_record(shard, address, block, generation)) {
        /* Without a record its free will not be seen, so it must not stay live at its site. */
        mw_count_free(shard, block, generation);
        mw_count_dropped(shard, block.size);
    }
    mw_unlock(&shard->lock);
}

void mw_ledger_end_realloc(const struct mw_pending_realloc *pending, uintptr_t address, bool freed,
                           uint32_t generation)
{
    if (pending->state == MW_FREE_QUEUED && !freed)
        take_back_queued_free(address);
    else if (pending->state == MW_RECORD_TAKEN)
        settle_taken_record(pending->block, address, freed, generation);
}
