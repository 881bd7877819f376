#include "ledger/balance.h"

#include "base/mappings.h"
#include "ledger/apply.h"
#include "ledger/peak.h"
#include "ledger/shard.h"
#include "ledger/sites.h"

/* These sites are counted in the first shard alone. */
static struct mw_counters *lock_counters(uint32_t site)
{
    static struct mw_region in_first_shard;
    struct mw_shard *shard = mw_shard_lock(&in_first_shard, false);

    mw_apply_queue(shard);
    return mw_shard_open_counters(shard, site);
}

static int64_t balance_of(uint32_t site, const struct mw_counters *counters)
{
    return (int64_t)(mw_carried(site)->bytes + counters->bytes_allocated - counters->bytes_freed);
}

static void change(struct mw_counters *counters, int64_t bytes)
{
    mw_peak_before_change(mw_shards, counters);
    counters->bytes_allocated += (uint64_t)MW_MAX(bytes, 0);
    counters->bytes_freed += (uint64_t)MW_MAX(-bytes, 0);
    mw_shards->bytes_shared -= bytes;
    mw_peak_observe(mw_shards);
}

bool mw_balance_change(uint32_t site, int64_t bytes)
{
    struct mw_counters *counters = lock_counters(site);

    if (counters)
        change(counters, bytes);
    mw_unlock(&mw_shards->lock);
    return counters != NULL;
}

void mw_balance_set(uint32_t site, uint64_t bytes)
{
    struct mw_counters *counters = lock_counters(site);

    if (counters)
        change(counters, (int64_t)bytes - balance_of(site, counters));
    mw_unlock(&mw_shards->lock);
}

void mw_balance_unmap(uint32_t site, uint64_t bytes, bool were_measured)
{
    struct mw_counters *counters = lock_counters(site);

    if (counters && were_measured)
        change(counters, MW_MAX((int64_t)bytes - balance_of(site, counters), 0));
    if (counters)
        change(counters, -MW_MIN((int64_t)bytes, balance_of(site, counters)));
    mw_unlock(&mw_shards->lock);
}

void mw_balance_forget_mappings(void)
{
    for (struct mw_mapping mapping = {0}; mapping.end < UINTPTR_MAX;) {
        mapping = mw_mapping_at(mapping.end);
        if (mapping.owner != MW_SITE_NONE && mapping.owner < MW_OWNER_ALLOCATOR) {
            mw_mapping_remove(mapping.start, mapping.end - mapping.start);
            mw_balance_set(mapping.owner, 0);
        }
    }
}
