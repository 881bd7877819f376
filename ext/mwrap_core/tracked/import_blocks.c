/* The records of live blocks, the counters, and the events that were still queued. */
#include "../file/core_file.h"
#include "../file/output.h"
#include "import.h"
#include "ledger/apply.h"
#include "ledger/loads.h"
#include "ledger/pool.h"

enum { SIZE_BITS = 40 };

static uint64_t records_expected;
static uint64_t records_read;

/* The scan's work grows with the blocks' sizes, so those must not be beyond what was mapped. */
static uint64_t room_for_blocks(void)
{
    uint64_t bytes = 1ULL << 36; /* for mappings that gcore left out */

    for (const struct mc_segment *one = mc_core.segments; one < mc_segments_end(); one++)
        bytes += one->range.end - one->range.start;
    return bytes;
}

static struct mw_block checked_block(uintptr_t address, mw_record record, size_t big_size)
{
    static uint64_t room;
    size_t size = mw_record_size(record) == MW_SIZE_BIG ? big_size : mw_record_size(record);

    room = room ?: room_for_blocks();
    mc_check_site(mw_record_site(record), "blocks");
    mc_check(size < room && !(size >> SIZE_BITS) && !((address + size) >> MW_ADDRESS_BITS) &&
                 mw_index_open(address),
             "blocks");
    room -= size;
    return (struct mw_block){record & ~MW_RECORD_WATCHED, size};
}

static void import_region(const struct mw_region *region, uintptr_t start)
{
    static struct mw_bucket buckets[MW_POOL_MAX_LINES];
    struct mw_table table = mw_region_table(region);

    mc_check(table.size <= MW_COUNT(buckets), "blocks");
    mc_copy(table.buckets, buckets, table.size * sizeof(*buckets));
    for (const struct mw_bucket *bucket = buckets; bucket < buckets + table.size; bucket++) {
        for (unsigned slot = 0; slot < MW_BUCKET_SLOTS; slot++) {
            uintptr_t address = start + bucket->keys[slot] - 1;

            if (!bucket->keys[slot])
                continue;
            mc_check(bucket->keys[slot] % 2 &&
                         mw_put_record(
                             mw_shards, address,
                             checked_block(address, bucket->records[slot], region->big_size), 0),
                     "blocks");
            records_read++;
        }
    }
    mc_progress("Reading mwrap's ledger", records_read, records_expected);
}

static void import_records(void)
{
    static struct mw_leaf leaf;
    static uint8_t readings[MW_LEAVES];

    for (const void *next = mc_pointer_at(mc_anchor.mw_newest_leaf); next; next = leaf.older) {
        mc_copy(next, &leaf, sizeof(leaf));

        uintptr_t number = leaf.start >> (MW_LEAF_BITS + MW_REGION_BITS);

        /* A fork can leave an empty leaf, whose place another then takes. */
        mc_check(number < MW_LEAVES && ++readings[number] <= 2 && leaf.start % MW_REGION_SIZE == 0,
                 "index");
        for (size_t i = 0; i < MW_LEAF_REGIONS; i++) {
            if (mw_region_table(&leaf.regions[i]).size)
                import_region(&leaf.regions[i], leaf.start + (i << MW_REGION_BITS));
        }
    }
}

static void import_counters(struct mw_shard *shard, const struct mw_shard *in_core)
{
    shard->bytes_allocated = in_core->bytes_allocated;
    shard->bytes_freed = in_core->bytes_freed;
    shard->bytes_shared = in_core->bytes_shared;
    shard->peak_number = mw_peak_number();
    for (uint32_t site = 0; site < mw_sites_end(); site += MW_COUNTERS_PER_PAGE) {
        const struct mw_counters *page[MW_COUNTERS_PER_PAGE];

        if (!in_core->pages[site / MW_COUNTERS_PER_PAGE])
            continue;
        mc_copy(in_core->pages[site / MW_COUNTERS_PER_PAGE], page, sizeof(page));
        for (uint32_t i = 0; i < MW_COUNTERS_PER_PAGE; i++) {
            if (page[i])
                mc_copy(page[i], mw_shard_open_counters(shard, site + i), sizeof(*page[i]));
        }
    }
}

/* As mw_apply_queue would, which trusts its events. */
static void apply_queue(struct mw_shard *shard, const struct mw_shard *in_core)
{
    mc_check(in_core->queued <= MW_QUEUED_EVENTS, "queue");
    for (uint32_t i = in_core->applied; i < in_core->queued; i++) {
        struct mw_event event = in_core->queue[i];
        uintptr_t address = event.address & ~(uintptr_t)MW_EVENT_FREE;
        struct mw_block block;

        if (!(event.address & MW_EVENT_FREE)) {
            mw_apply_allocation(shard, address, checked_block(address, event.detail, 0));
        } else if (mw_index_find(address) && mw_take_record(shard, address, &block)) {
            mw_count_free(shard, block, (uint32_t)event.detail);
            mw_load_release_block(address);
        }
    }
    mw_peak_observe(shard);
}

unsigned mc_import_blocks(void)
{
    static struct mw_shard in_core[MW_SHARDS];
    int64_t unsettled = 0;

    mc_copy(mc_anchor.mw_shards, in_core, sizeof(in_core));
    MC_IMPORT(mw_shard_moves);
    MC_IMPORT(mw_peak);
    MC_IMPORT(mw_peaks_so_far);
    for (unsigned i = 0; i < MW_SHARDS; i++) {
        import_counters(&mw_shards[i], &in_core[i]);
        records_expected += (uint64_t)in_core[i].records;
        unsettled += in_core[i].pending_reallocs + (in_core[i].applied > 0);
    }
    import_records();
    for (unsigned i = 0; i < MW_SHARDS; i++)
        apply_queue(&mw_shards[i], &in_core[i]);
    return (unsigned)MW_MAX(unsettled, 0);
}
