#include "ledger/tally.h"

#include "ledger/ledger.h"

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

/* A fork can cut a thread off between recording a block and counting it. */
static uint64_t at_least_zero(uint64_t difference)
{
    return (int64_t)difference > 0 ? difference : 0;
}

static struct mw_tally tally_locked(uint32_t number, unsigned shard_count)
{
    const struct mw_site *site = mw_site(number);
    struct mw_counters sum = sum_counters(number, shard_count);
    struct mw_tally tally = {
        .total = sum.bytes_allocated,
        .allocations = sum.allocations,
        .frees = sum.frees,
        .age_total = sum.age_total,
        .max_age = sum.max_age,
        .ever_allocated = sum.allocations > 0 || site->allocated_before_reset,
    };

    tally.live_bytes = at_least_zero(site->carried_bytes + sum.bytes_allocated - sum.bytes_freed);
    tally.live_blocks = at_least_zero(site->carried_blocks + sum.allocations - sum.frees);
    return tally;
}

static struct mw_tally read_site(uint32_t site)
{
    unsigned shard_count = mw_shards_lock_all();
    struct mw_tally tally = tally_locked(site, shard_count);

    mw_shards_unlock_all(shard_count);
    return tally;
}

struct mw_tally mw_tally_site(uint32_t site)
{
    struct mw_tally tally = read_site(site);

    if (site == MW_SITE_DROPPED)
        tally.live_bytes = tally.live_blocks = 0;
    return tally;
}

struct mw_dropped mw_tally_dropped(void)
{
    struct mw_tally never_seen_freed = read_site(MW_SITE_DROPPED);
    return (struct mw_dropped){never_seen_freed.live_bytes, never_seen_freed.live_blocks};
}

struct mw_totals mw_tally_totals(void)
{
    unsigned shard_count = mw_shards_lock_all();
    struct mw_totals sum = {0};

    for (unsigned i = 0; i < shard_count; i++) {
        sum.allocated += mw_shards[i].bytes_allocated;
        sum.freed += mw_shards[i].bytes_freed;
    }
    mw_shards_unlock_all(shard_count);
    return sum;
}

static void reset_site(uint32_t number, unsigned shard_count)
{
    struct mw_site *site = mw_site(number);
    struct mw_tally tally = tally_locked(number, shard_count);

    MW_STORE(site->carried_bytes, tally.live_bytes);
    MW_STORE(site->carried_blocks, tally.live_blocks);
    site->allocated_before_reset = tally.ever_allocated;
    for (unsigned i = 0; i < shard_count; i++) {
        struct mw_counters *part = mw_shard_counters(&mw_shards[i], number);
        if (part)
            *part = (struct mw_counters){0};
    }
}

/* All at one instant, so that the sites still add up to the totals. */
void mw_tally_reset(void)
{
    unsigned shard_count = mw_shards_lock_all();

    for (uint32_t site = MW_SITE_DROPPED, end = mw_sites_end(); site < end; site++)
        reset_site(site, shard_count);
    for (unsigned i = 0; i < shard_count; i++)
        mw_shards[i].bytes_allocated = mw_shards[i].bytes_freed = 0;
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
        struct mw_held held = mw_shard_lock(region, false);
        mw_apply_queue(held.shard);

        struct mw_table table = mw_region_table(region);

        for (size_t i = 0; i < (size_t)table.size * MW_BUCKET_SLOTS; i++) {
            const struct mw_bucket *bucket = &table.buckets[i / MW_BUCKET_SLOTS];
            mw_record record = bucket->records[i % MW_BUCKET_SLOTS];

            if (!bucket->keys[i % MW_BUCKET_SLOTS] || mw_record_site(record) != site)
                continue;
            if (count < room)
                blocks[count] = (struct mw_live_block){mw_region_block_size(region, record),
                                                       later - mw_record_age(record, later)};
            count++;
        }
        mw_unlock(held.lock);
    }
    return count;
}
