#include "ledger/run_shares.h"

#include "base/address_map.h"
#include "base/clock.h"
#include "ledger/objects.h"
#include "ledger/sites.h"
#include "ledger/state.h"

enum { SITE_BITS = 21 };

static struct mw_address_map *share_indexes;

void mw_shares_abandon(void)
{
    share_indexes = NULL;
}

static struct mw_share *shares_of(const struct mw_run *run)
{
    return (struct mw_share *)run->shares.bytes;
}

size_t mw_run_holding_count(const struct mw_run *run)
{
    return run->shares.length / sizeof(struct mw_share);
}

static uintptr_t key_of(const struct mw_run *run, uint32_t site)
{
    return ((uintptr_t)run->number << SITE_BITS | site) << 3;
}

static struct mw_share *share_for(struct mw_run *run, uint32_t site)
{
    const struct mw_map_entry *entry = mw_map_find(share_indexes, key_of(run, site));
    size_t index = entry ? entry->number : mw_run_holding_count(run);

    if (!entry) {
        run->shares.failed = false;
        if (!mw_buffer_reserve(&run->shares, sizeof(struct mw_share)) ||
            !mw_map_put(&share_indexes, (struct mw_map_entry){key_of(run, site), index}))
            return NULL;
        mw_buffer_add(&run->shares, &(struct mw_share){site, run->peak_number},
                      sizeof(struct mw_share));
    }
    return &shares_of(run)[index];
}

static void set_live(struct mw_run *run, struct mw_share *share, uint64_t live)
{
    if (share->peak_number != run->peak_number) {
        share->peak_number = run->peak_number;
        share->at_peak = share->live;
    }
    run->figures.live += live - share->live;
    share->live = live;
}

/*
 * In a heap with many free slots, garbage piles up between GCs without costing anything. So young
 * objects count only up to twice what their site has ever been seen to keep in a run.
 */
static void recount(struct mw_run *run, struct mw_share *share)
{
    uint64_t most_young = run->figures.measure ? UINT64_MAX : 2 * mw_site(share->site)->most_kept;

    set_live(run, share, share->settled + MW_MIN(share->young, most_young));
}

static void look_for_peak(struct mw_run *run)
{
    if (run->figures.live > run->figures.peak) {
        run->figures.peak = run->figures.live;
        run->figures.peak_time = mw_clock_microseconds(CLOCK_REALTIME_COARSE);
        run->peak_number++;
    }
}

void mw_shares_change(struct mw_run *run, uint32_t site, int64_t settled, int64_t young)
{
    struct mw_share *share = share_for(run, site);

    if (!share)
        return;
    share->settled = mw_changed(share->settled, settled);
    share->young = mw_changed(share->young, young);
    recount(run, share);
    if (settled + young > 0)
        look_for_peak(run);
}

static uint64_t unsure_bytes(const struct mw_share *share)
{
    return share->settled + share->young - share->live;
}

uint64_t mw_shares_unsure(const struct mw_run *run)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < mw_run_holding_count(run); i++)
        bytes += unsure_bytes(&shares_of(run)[i]);
    return bytes;
}

/* The young objects that only the growth of Ruby's heap can speak for. */
static uint64_t unjudged_bytes(const struct mw_run *run, const struct mw_share *share)
{
    return run->has_seen_gc && mw_site(share->site)->most_kept ? 0 : unsure_bytes(share);
}

/* Those count as far as the heap had to grow during the run. */
void mw_shares_settle(struct mw_run *run)
{
    uint64_t growth = mw_changed(MW_LOAD(mw_object_heap_bytes), -(int64_t)run->heap_before);
    uint64_t unjudged = 0;

    for (size_t i = 0; growth && i < mw_run_holding_count(run); i++) {
        recount(run, &shares_of(run)[i]);
        unjudged += unjudged_bytes(run, &shares_of(run)[i]);
    }
    for (size_t i = 0; unjudged && i < mw_run_holding_count(run); i++) {
        struct mw_share *share = &shares_of(run)[i];
        double part = MW_MIN((double)growth / (double)unjudged, 1);

        set_live(run, share, share->live + (uint64_t)(part * (double)unjudged_bytes(run, share)));
    }
    look_for_peak(run);
}

void mw_shares_clear(struct mw_run *run)
{
    enum { MOST_KEPT_BYTES = 64 * 1024 };

    for (size_t i = 0; i < mw_run_holding_count(run); i++)
        mw_map_take(&share_indexes, key_of(run, shares_of(run)[i].site));
    if (run->shares.length > MOST_KEPT_BYTES)
        mw_buffer_release(&run->shares);
    run->shares.length = 0;
}

void mw_shares_learn_from_marking(struct mw_run *run)
{
    for (size_t i = 0; i < mw_run_holding_count(run); i++) {
        const struct mw_share *share = &shares_of(run)[i];
        struct mw_site *site = mw_site(share->site);

        if (site->most_kept)
            site->most_kept = MW_MAX(site->most_kept, share->settled);
    }
    run->has_seen_gc = true;
    look_for_peak(run);
}

static uint64_t rank_of(struct mw_run_holding holding)
{
    return MW_MAX(holding.live, holding.at_peak);
}

size_t mw_run_holdings(const struct mw_run *run, struct mw_run_holding *holdings, size_t room)
{
    size_t count = 0;

    for (size_t i = 0; i < mw_run_holding_count(run); i++) {
        const struct mw_share *share = &shares_of(run)[i];
        struct mw_run_holding holding = {share->site, share->live,
                                         share->peak_number == run->peak_number ? share->at_peak
                                                                                : share->live};
        size_t least = 0;

        if (rank_of(holding) == 0)
            holding.live = unsure_bytes(share);
        if (rank_of(holding) == 0)
            continue;
        if (count < room) {
            holdings[count++] = holding;
            continue;
        }
        for (size_t other = 1; other < count; other++)
            least = rank_of(holdings[other]) < rank_of(holdings[least]) ? other : least;
        if (rank_of(holding) > rank_of(holdings[least]))
            holdings[least] = holding;
    }
    return count;
}
