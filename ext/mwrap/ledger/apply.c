#include "ledger/apply.h"

#include "ledger/index.h"
#include "ledger/loads.h"
#include "ledger/peak.h"
#include "ledger/runs.h"
#include "ledger/sampling.h"
#include "ledger/sites.h"

void (*mw_on_watched_free)(uintptr_t address, size_t size);

MW_INLINE void note_records(struct mw_shard *shard, int change)
{
    MW_STORE(shard->records, MW_LOAD(shard->records) + change);
    shard->frees_since_trim += change < 0;
}

/* Nothing is queued while sampling, so a queued block has the weight of one block. */
MW_INLINE struct mw_weight weight_of_queued(mw_record record)
{
    return (struct mw_weight){mw_record_size(record), 1};
}

MW_INLINE void add_allocation(struct mw_shard *shard, struct mw_counters *site,
                              struct mw_weight weight)
{
    mw_peak_before_change(shard, site);
    shard->bytes_allocated += weight.bytes;
    site->bytes_allocated += weight.bytes;
    site->allocations += weight.blocks;
}

MW_INLINE void add_free(struct mw_shard *shard, struct mw_counters *site, struct mw_weight weight,
                        uint32_t age)
{
    mw_peak_before_change(shard, site);
    shard->bytes_freed += weight.bytes;
    site->bytes_freed += weight.bytes;
    site->frees += weight.blocks;
    site->age_total += age * weight.blocks;
    site->temporary += age == 0 ? weight.blocks : 0;
    if (MW_UNLIKELY(age > site->max_age))
        site->max_age = age;
}

void mw_count_dropped(struct mw_shard *shard, size_t size)
{
    struct mw_weight weight = mw_weigh(size);

    add_allocation(shard, mw_shard_open_counters(shard, MW_SITE_DROPPED), weight);
    shard->bytes_shared += (int64_t)weight.bytes; /* keeps it out of the peak */
}

void mw_count_free(struct mw_shard *shard, struct mw_block block, uint32_t generation)
{
    uint32_t site = mw_record_site(block.record);
    if (site == MW_SITE_NONE)
        return;

    struct mw_counters *counters = mw_shard_open_counters(shard, site);
    struct mw_weight weight = mw_weigh(block.size);
    if (MW_LIKELY(counters)) {
        add_free(shard, counters, weight, mw_record_age(block.record, generation));
    } else {
        shard->bytes_freed += weight.bytes;
        mw_carried(site)->bytes -= weight.bytes;
        mw_carried(site)->blocks -= weight.blocks;
        mw_count_dropped(shard, 0); /* so that reports warn: the site's frees and peak are low */
    }
}

/* Accounts for a record that has just left the region. */
static struct mw_block release(struct mw_shard *shard, struct mw_region *region, uintptr_t address,
                               mw_record record)
{
    struct mw_block block = {record & ~MW_RECORD_WATCHED, mw_region_block_size(region, record)};

    if (mw_record_size(record) == MW_SIZE_BIG)
        region->big_size = 0;
    if (record & MW_RECORD_SAMPLE) {
        mw_load_release_block(address);
        mw_runs_release_block(address);
    }
    if (record & MW_RECORD_CODE && mw_on_watched_free)
        mw_on_watched_free(address, block.size);
    if (record & MW_RECORD_WATCHED)
        mw_region_unwatch(region);
    note_records(shard, -1);
    mw_filter_change(address, -1);
    return block;
}

bool mw_take_record(struct mw_shard *shard, uintptr_t address, struct mw_block *block)
{
    struct mw_region *region = mw_index_find(address);
    struct mw_slot slot = mw_region_find(region, mw_key(address));

    MW_ASSERT(mw_is_locked(&shard->lock) && (shard->queued == 0 || shard->applied > 0));
    if (slot.bucket)
        *block = release(shard, region, address, mw_region_remove(region, slot));
    return slot.bucket != NULL;
}

/*
 * Counts the block at this address as freed. If a new block has the address of a record, the old
 * block was freed by a call that the hooks did not see.
 */
static void evict(struct mw_shard *shard, uintptr_t address, uint32_t generation)
{
    struct mw_block stale;

    if (mw_take_record(shard, address, &stale))
        mw_count_free(shard, stale, generation);
}

bool mw_put_record(struct mw_shard *shard, uintptr_t address, struct mw_block block,
                   uint32_t generation)
{
    struct mw_region *region = mw_index_find(address);

    evict(shard, address, generation);
    if (block.size >= MW_SIZE_BIG) {
        uint16_t rival = region->big_size ? mw_region_big_key(region) : 0;
        if (rival)
            evict(shard, address - (uint16_t)address + rival - 1, generation);
        region->big_size = block.size;
    }
    /* The filter comes first, so that a fork can only leave its count too high. */
    mw_filter_change(address, 1);
    if (!mw_region_insert(region, mw_key(address), block.record)) {
        mw_filter_change(address, -1);
        return false;
    }
    note_records(shard, 1);
    return true;
}

MW_NOINLINE void mw_apply_allocation(struct mw_shard *shard, uintptr_t address,
                                     struct mw_block block)
{
    struct mw_counters *counters = mw_shard_open_counters(shard, mw_record_site(block.record));

    if (counters && mw_put_record(shard, address, block, mw_record_generation(block.record)))
        add_allocation(shard, counters, mw_weigh(block.size));
    else
        mw_count_dropped(shard, block.size);
}

MW_INLINE void apply_queued_allocation(struct mw_shard *shard, uintptr_t address, mw_record record)
{
    struct mw_counters *counters = mw_shard_counters(shard, mw_record_site(record));

    if (MW_LIKELY(counters &&
                  mw_region_insert_at_home(mw_index_known(address), mw_key(address), record))) {
        add_allocation(shard, counters, weight_of_queued(record));
        note_records(shard, 1);
    } else {
        mw_apply_allocation(shard, address, (struct mw_block){record, mw_record_size(record)});
    }
}

MW_INLINE void apply_queued_free(struct mw_shard *shard, uintptr_t address, uint32_t generation)
{
    struct mw_region *region = mw_index_known(address);
    mw_record record;

    if (MW_UNLIKELY(!mw_region_remove_at_home(region, mw_key(address), &record))) {
        evict(shard, address, generation);
        return;
    }

    struct mw_counters *counters = mw_shard_counters(shard, mw_record_site(record));
    if (MW_LIKELY(counters && mw_record_size(record) != MW_SIZE_BIG &&
                  mw_record_site(record) != MW_SITE_NONE && !(record & MW_RECORD_WATCHED))) {
        add_free(shard, counters, weight_of_queued(record), mw_record_age(record, generation));
        note_records(shard, -1);
    } else {
        mw_count_free(shard, release(shard, region, address, record), generation);
    }
}

/* A block that is freed by the very next event needs no record. */
MW_INLINE bool apply_pair(struct mw_shard *shard, mw_record record, uint32_t generation)
{
    struct mw_counters *counters = mw_shard_counters(shard, mw_record_site(record));

    if (MW_LIKELY(counters)) {
        add_allocation(shard, counters, weight_of_queued(record));
        add_free(shard, counters, weight_of_queued(record), mw_record_age(record, generation));
    }
    return counters != NULL;
}

void mw_apply_queue(struct mw_shard *shard)
{
    MW_ASSERT(mw_is_locked(&shard->lock));
    shard->peak_number = mw_peak_number();
    for (uint32_t i = shard->applied, queued = shard->queued; i < queued; i++) {
        const struct mw_event *event = &shard->queue[i];

        shard->applied = i + 1;
        if (event->address & MW_EVENT_FREE)
            apply_queued_free(shard, event->address - MW_EVENT_FREE, (uint32_t)event->detail);
        else if (i + 1 < queued && event[1].address == (event->address | MW_EVENT_FREE) &&
                 apply_pair(shard, event->detail, (uint32_t)event[1].detail))
            i++;
        else
            apply_queued_allocation(shard, event->address, event->detail);
    }
    shard->queued = 0;
    MW_IN_ORDER();
    shard->applied = 0;
    mw_peak_observe(shard);
}
