#include "ledger/tally.h"

#include "ledger/ledger.h"

/* This and the sites' baselines are guarded by shard 0's lock. */
static struct mw_totals totals_at_reset;

static struct mw_counters sum_counters(uint32_t site, unsigned shard_count)
{
    struct mw_counters sum = {0};

    for (unsigned i = 0; i < shard_count; i++) {
        const struct mw_counters *part = mw_shard_counters(&mw_shards[i], site);
        if (!part)
            continue;
        sum.bytes_allocated += part->bytes_allocated;
        sum.allocations += part->allocations;
        sum.bytes_freed += part->bytes_freed;
        sum.frees += part->frees;
        sum.age_total += part->age_total;
        sum.max_age = MW_MAX(sum.max_age, part->max_age);
    }
    return sum;
}

static struct mw_totals sum_totals(unsigned shard_count)
{
    struct mw_totals sum = {0};

    for (unsigned i = 0; i < shard_count; i++) {
        sum.allocated += mw_shards[i].bytes_allocated;
        sum.freed += mw_shards[i].bytes_freed;
    }
    return sum;
}

/* A fork can cut a thread off between recording a block and counting it. */
static uint64_t surplus(uint64_t added, uint64_t removed)
{
    return added > removed ? added - removed : 0;
}

struct mw_tally mw_tally_site(uint32_t site)
{
    unsigned shard_count = mw_shards_lock_all();
    struct mw_counters sum = sum_counters(site, shard_count);
    struct mw_baseline baseline = mw_site(site)->baseline;
    mw_shards_unlock_all(shard_count);

    bool frees_are_seen = site != MW_SITE_DROPPED;
    return (struct mw_tally){
        .total = sum.bytes_allocated - baseline.bytes_allocated,
        .allocations = sum.allocations - baseline.allocations,
        .frees = sum.frees - baseline.frees,
        .age_total = sum.age_total - baseline.age_total,
        .max_age = sum.max_age,
        .live_bytes = frees_are_seen ? surplus(sum.bytes_allocated, sum.bytes_freed) : 0,
        .live_blocks = frees_are_seen ? surplus(sum.allocations, sum.frees) : 0,
        .ever_allocated = sum.allocations > 0,
    };
}

struct mw_totals mw_tally_totals(void)
{
    unsigned shard_count = mw_shards_lock_all();
    struct mw_totals sum = sum_totals(shard_count);

    sum.allocated -= totals_at_reset.allocated;
    sum.freed -= totals_at_reset.freed;
    mw_shards_unlock_all(shard_count);
    return sum;
}

static void reset_site(uint32_t site, unsigned shard_count)
{
    struct mw_counters sum = sum_counters(site, shard_count);

    mw_site(site)->baseline =
        (struct mw_baseline){sum.bytes_allocated, sum.allocations, sum.frees, sum.age_total};
    for (unsigned i = 0; i < shard_count; i++) {
        struct mw_counters *part = mw_shard_counters(&mw_shards[i], site);
        if (part)
            part->max_age = 0;
    }
}

/* All at one instant, so that the sites still add up to the totals. */
void mw_tally_reset(void)
{
    unsigned shard_count = mw_shards_lock_all();

    for (uint32_t site = MW_SITE_DROPPED, end = mw_sites_end(); site < end; site++)
        reset_site(site, shard_count);
    totals_at_reset = sum_totals(shard_count);
    mw_shards_unlock_all(shard_count);
}

size_t mw_tally_live_blocks(uint32_t site, uint32_t generation_now, struct mw_live_block *blocks,
                            size_t room)
{
    struct mw_index_walk walk = {0};
    size_t count = 0;
    /* The clock may move on during the walk, and no record may look younger than this. */
    uint32_t later = generation_now + 65536;

    for (struct mw_region *region; (region = mw_index_next(&walk));) {
        struct mw_shard *shard = mw_shard_lock(region, false);
        struct mw_table table = mw_region_table(region);

        for (size_t i = 0; i < (size_t)table.size * MW_BUCKET_SLOTS; i++) {
            const struct mw_bucket *bucket = &table.buckets[i / MW_BUCKET_SLOTS];
            mw_record record = bucket->records[i % MW_BUCKET_SLOTS];

            if (!bucket->keys[i % MW_BUCKET_SLOTS] || mw_record_site(record) != site)
                continue;
            if (count < room)
                blocks[count] =
                    (struct mw_live_block){mw_region_block_size(region, record),
                                           later - mw_record_age(record, later)};
            count++;
        }
        mw_unlock(&shard->lock);
    }
    return count;
}
