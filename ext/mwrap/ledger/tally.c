#include "ledger/tally.h"

#include "base/memory.h"
#include "ledger/ledger.h"
#include "ledger/peak.h"
#include "ledger/sampling.h"

/*
 * A difference can be negative in a child: a fork can stop a thread between recording a block and
 * counting it.
 */
static uint64_t at_least_zero(uint64_t difference)
{
    return (int64_t)difference > 0 ? difference : 0;
}

/*
 * Adds one site's counters to the sum. Until finish() runs, block counts are still weights, and
 * differences may have wrapped.
 */
static void add_site(struct mw_tally *sum, uint32_t number, unsigned shard_count)
{
    const struct mw_carried *carried = mw_carried(number);

    sum->live_bytes += carried->bytes;
    sum->peak_bytes += carried->bytes;
    sum->live_blocks += carried->blocks;
    sum->ever_allocated |= mw_site(number)->allocated_before_reset;
    for (unsigned i = 0; i < shard_count; i++) {
        const struct mw_counters *part = mw_shard_counters(&mw_shards[i], number);
        if (!part)
            continue;
        sum->total += part->bytes_allocated;
        sum->allocations += part->allocations;
        sum->frees += part->frees;
        sum->age_total += part->age_total;
        sum->max_age = MW_MAX(sum->max_age, part->max_age);
        sum->live_bytes += part->bytes_allocated - part->bytes_freed;
        sum->live_blocks += part->allocations - part->frees;
        sum->peak_bytes += mw_bytes_at_peak(part, mw_peak_number());
        sum->temporary += part->temporary;
        sum->ever_allocated |= part->allocations > 0;
    }
}

static void finish(struct mw_tally *sum, bool frees_are_seen)
{
    sum->live_bytes = frees_are_seen ? at_least_zero(sum->live_bytes) : 0;
    sum->peak_bytes = frees_are_seen ? at_least_zero(sum->peak_bytes) : 0;
    sum->live_blocks = frees_are_seen ? at_least_zero(sum->live_blocks) : 0;
    if (!mw_sample_interval)
        return;
    sum->live_blocks = mw_whole_blocks(sum->live_blocks);
    sum->allocations = mw_whole_blocks(sum->allocations);
    sum->frees = mw_whole_blocks(sum->frees);
    sum->age_total = mw_whole_blocks(sum->age_total);
    sum->temporary = mw_whole_blocks(sum->temporary);
}

static struct mw_tally sum_place(uint32_t place, bool frees_are_seen)
{
    unsigned shard_count = mw_shards_lock_all();
    struct mw_tally sum = {0};

    for (uint32_t site = place; site; site = MW_ACQUIRE(mw_site(site)->next_detail))
        add_site(&sum, site, shard_count);
    mw_shards_unlock_all(shard_count);
    finish(&sum, frees_are_seen);
    return sum;
}

struct mw_tally mw_tally_site(uint32_t site)
{
    if (mw_site(site)->is_detail)
        return (struct mw_tally){0};
    return sum_place(site, site != MW_SITE_DROPPED);
}

struct mw_live_sum mw_tally_live(void)
{
    struct mw_live_sum sum = {0};

    for (uint32_t site = MW_SITE_DROPPED, end = mw_sites_end(); site < end; site++) {
        struct mw_tally tally = mw_tally_site(site);

        sum.bytes += tally.live_bytes;
        sum.blocks += tally.live_blocks;
        sum.places += tally.ever_allocated;
    }
    return sum;
}

void mw_tally_each_site(uint32_t first, uint32_t count, struct mw_tally *tallies)
{
    unsigned shard_count = mw_shards_lock_all();

    for (uint32_t i = 0; i < count; i++) {
        tallies[i] = (struct mw_tally){0};
        add_site(&tallies[i], first + i, shard_count);
        finish(&tallies[i], first + i != MW_SITE_DROPPED);
    }
    mw_shards_unlock_all(shard_count);
}

struct mw_dropped mw_tally_dropped(void)
{
    struct mw_tally never_seen_freed = sum_place(MW_SITE_DROPPED, true);
    return (struct mw_dropped){never_seen_freed.live_bytes, never_seen_freed.live_blocks};
}

/* What was live at the last reset, which the totals leave out. It needs every shard's lock. */
static uint64_t carried_bytes;

static struct mw_totals sum_shards(unsigned shard_count)
{
    struct mw_totals sum = {0};

    for (unsigned i = 0; i < shard_count; i++) {
        sum.allocated += mw_shards[i].bytes_allocated;
        sum.freed += mw_shards[i].bytes_freed;
    }
    return sum;
}

static uint64_t sum_live_bytes(unsigned shard_count)
{
    struct mw_totals sum = sum_shards(shard_count);

    return carried_bytes + sum.allocated - sum.freed;
}

struct mw_totals mw_tally_totals(void)
{
    unsigned shard_count = mw_shards_lock_all();
    struct mw_totals sum = sum_shards(shard_count);

    mw_shards_unlock_all(shard_count);
    return sum;
}

uint64_t mw_tally_live_bytes(void)
{
    unsigned shard_count = mw_shards_lock_all();
    uint64_t bytes = sum_live_bytes(shard_count);

    mw_shards_unlock_all(shard_count);
    return bytes;
}

static void reset_site(uint32_t number, unsigned shard_count)
{
    struct mw_tally tally = {0};

    add_site(&tally, number, shard_count);
    MW_STORE(mw_carried(number)->bytes, tally.live_bytes);
    MW_STORE(mw_carried(number)->blocks, tally.live_blocks);
    mw_site(number)->allocated_before_reset = tally.ever_allocated;
    for (unsigned i = 0; i < shard_count; i++) {
        struct mw_counters *part = mw_shard_counters(&mw_shards[i], number);
        if (part)
            *part = (struct mw_counters){0};
    }
}

/* Counts the carried figures that this reset is the first to write. */
static void count_carried(uint32_t sites_end)
{
    static uint32_t counted;

    mw_memory_count((ptrdiff_t)((sites_end - counted) * sizeof(struct mw_carried)));
    counted = sites_end;
}

/* All sites are reset under one locking, so that they still add up to the totals. */
void mw_tally_reset(void)
{
    unsigned shard_count = mw_shards_lock_all();
    uint32_t end = mw_sites_end();

    for (uint32_t site = MW_SITE_DROPPED; site < end; site++)
        reset_site(site, shard_count);
    count_carried(end);
    carried_bytes = sum_live_bytes(shard_count);
    mw_peak_restart(shard_count);
    for (unsigned i = 0; i < shard_count; i++)
        mw_shards[i].bytes_allocated = mw_shards[i].bytes_freed = 0;
    mw_shards_unlock_all(shard_count);
}
