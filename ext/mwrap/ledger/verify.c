/*
 * The tables must always be well-formed. The counters must agree with the records, but for each
 * call that a fork has cut off, and for the reallocs that are under way.
 */
#include "ledger/verify.h"

#include "base/buffer.h"
#include "base/mappings.h"
#include "ledger/ledger.h"
#include "ledger/stacks.h"

struct recount {
    struct mw_weight *by_site;
    uint32_t sites_end;
    int64_t records;
    int64_t miscounted_regions;
    int64_t unfiltered_records;
};

static const char *recount_record(struct recount *recount, const struct mw_region *region,
                                  struct mw_slot slot, uintptr_t region_start)
{
    uint16_t key = slot.bucket->keys[slot.index];
    mw_record record = slot.bucket->records[slot.index];
    struct mw_slot found = mw_region_find(region, key);
    struct mw_weight weight = mw_weigh(mw_region_block_size(region, record));

    if (found.bucket != slot.bucket || found.index != slot.index)
        return "a record cannot be found by its key, or is there twice";
    if (mw_record_site(record) >= recount->sites_end)
        return "a record has a site that does not exist";
    if (mw_record_size(record) == MW_SIZE_BIG &&
        (region->big_size < MW_SIZE_BIG || mw_region_big_key(region) != key))
        return "a region lacks the size of a big block";
    if (record & MW_RECORD_CODE && !mw_region_may_watch(region, key))
        return "a watched record is not in its region's filter";
    recount->by_site[mw_record_site(record)].bytes += weight.bytes;
    recount->by_site[mw_record_site(record)].blocks += weight.blocks;
    recount->unfiltered_records += mw_sample_rules_out(region_start + key - 1);
    return NULL;
}

static const char *recount_region(struct recount *recount, const struct mw_region *region,
                                  uintptr_t start)
{
    struct mw_table table = mw_region_table(region);
    const char *fault = NULL;
    unsigned count = 0;
    unsigned watched = 0;

    for (unsigned i = 0; !fault && i < table.size * MW_BUCKET_SLOTS; i++) {
        struct mw_slot slot = {&table.buckets[i / MW_BUCKET_SLOTS], i % MW_BUCKET_SLOTS};

        if (slot.bucket->keys[slot.index]) {
            count++;
            watched += !!(slot.bucket->records[slot.index] & MW_RECORD_WATCHED);
            fault = recount_record(recount, region, slot, start);
        }
    }
    recount->records += count;
    recount->miscounted_regions += region->count != count || region->watched != watched;
    if (!fault && (region->count < count || region->watched < watched))
        return "a region has more records than it has counted";
    return fault;
}

static bool site_agrees(uint32_t site, struct mw_weight recorded, unsigned shard_count)
{
    struct mw_weight live = {mw_carried(site)->bytes, mw_carried(site)->blocks};

    for (unsigned i = 0; i < shard_count; i++) {
        const struct mw_counters *part = mw_shard_counters(&mw_shards[i], site);

        live.bytes += part ? part->bytes_allocated - part->bytes_freed : 0;
        live.blocks += part ? part->allocations - part->frees : 0;
    }
    return live.bytes == recorded.bytes && live.blocks == recorded.blocks;
}

static bool total_agrees(const struct mw_shard *shard, uint32_t sites_end)
{
    uint64_t allocated = 0;

    for (uint32_t site = MW_SITE_DROPPED; site < sites_end; site++) {
        const struct mw_counters *counters = mw_shard_counters(shard, site);

        allocated += counters && mw_kind_of(site) == MW_BLOCKS ? counters->bytes_allocated : 0;
    }
    return allocated == shard->bytes_allocated || shard->takeovers > 0;
}

static const char *compare_counters(const struct recount *recount, unsigned shard_count)
{
    int64_t cut_off = 0;
    int64_t uncounted = recount->records;
    int64_t unexplained_sites = 0;

    for (unsigned i = 0; i < shard_count; i++) {
        if (!total_agrees(&mw_shards[i], recount->sites_end))
            return "a shard's total differs from the sum of its sites";
        cut_off += mw_shards[i].takeovers;
        uncounted -= MW_LOAD(mw_shards[i].records);
        unexplained_sites -= mw_shards[i].pending_reallocs;
    }
    for (uint32_t site = MW_SITE_OVERFLOW; site < recount->sites_end; site++)
        unexplained_sites += mw_kind_of(site) == MW_BLOCKS &&
                             !site_agrees(site, recount->by_site[site], shard_count);
    if (unexplained_sites > cut_off)
        return "a site's live figures differ from its records";
    if (MW_MAX(uncounted, -uncounted) > cut_off || recount->miscounted_regions > cut_off)
        return "the records are miscounted";
    return recount->unfiltered_records > cut_off ? "a sample is not in the filter" : NULL;
}

static const char *check_blocks(void)
{
    unsigned shard_count = mw_shards_lock_all();
    struct recount recount = {.sites_end = mw_sites_end()};
    struct mw_buffer sums = {0};
    struct mw_index_walk walk = {0};
    const char *fault = NULL;

    /* A process that is out of memory cannot be checked. */
    recount.by_site =
        (void *)mw_buffer_reserve(&sums, recount.sites_end * sizeof(struct mw_weight));
    for (struct mw_region *region; recount.by_site && !fault && (region = mw_index_next(&walk));)
        fault = recount_region(&recount, region, mw_index_start_of(&walk, region));
    if (recount.by_site && !fault)
        fault = compare_counters(&recount, shard_count);
    mw_shards_unlock_all(shard_count);
    mw_buffer_release(&sums);
    return fault;
}

/* Each table may refer only to what was there before it, which the snapshot's encoder relies on. */
static const char *check_sites_and_stacks(void)
{
    for (uint32_t number = MW_FIRST_SITE; number < mw_sites_end(); number++) {
        const struct mw_site *site = mw_site(number);
        uint32_t place = mw_place_of(number);

        if (place > number || mw_site(place)->is_detail)
            return "a site is out of place";
        if (site->is_detail && MW_MAX(site->detail.ruby, site->detail.native) > mw_node_count())
            return "a site has a stack that does not exist";
    }
    for (uint32_t number = 1; number <= mw_node_count(); number++) {
        struct mw_stack_node node = mw_stack_node(number);

        if (node.caller >= number || node.frame == 0 || node.frame > mw_frame_count())
            return "a stack has a caller or a frame that does not exist";
    }
    return NULL;
}

const char *mw_ledger_find_fault(void)
{
    const char *fault = check_blocks();

    if (!fault && !mw_mappings_are_sorted())
        return "the mappings are out of order";
    return fault ? fault : check_sites_and_stacks();
}
