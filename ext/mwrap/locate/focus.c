#include "locate/focus.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "ledger/sites.h"
#include "ledger/tally.h"
#include "vm/pc_cache.h"

enum { MILLISECONDS = 15000, MOST_PLACES = 32, STACKS_FOR_A_PLACE = 256, SITES_AT_ONCE = 256 };

_Atomic uint64_t mw_focus_ends_at;
_Atomic uint32_t mw_focus_generation;

static struct mw_buffer last_live; /* a uint64_t for each site */

/* Each place's live bytes, with its details'. */
static uint64_t *read_live(struct mw_buffer *buffer, uint32_t end)
{
    uint64_t *live = (uint64_t *)mw_buffer_reserve(buffer, end * sizeof(*live));

    for (uint32_t first = MW_FIRST_SITE; live && first < end; first += SITES_AT_ONCE) {
        struct mw_tally tallies[SITES_AT_ONCE];
        uint32_t count = MW_MIN(end - first, SITES_AT_ONCE);

        mw_tally_each_site(first, count, tallies);
        for (uint32_t i = 0; i < count; i++) {
            if (mw_kind_of(first + i) == MW_BLOCKS)
                live[mw_place_of(first + i)] += tallies[i].live_bytes;
        }
    }
    buffer->length = live ? end * sizeof(*live) : 0;
    return live;
}

static void grant_stacks(const uint64_t *live, uint32_t end)
{
    struct {
        uint32_t place;
        int64_t growth;
    } most[MOST_PLACES] = {0};
    const uint64_t *before = (const uint64_t *)last_live.bytes;
    size_t least = 0;

    for (uint32_t site = MW_FIRST_SITE; site < end; site++) {
        int64_t growth =
            (int64_t)(live[site] - (site < last_live.length / sizeof(*before) ? before[site] : 0));

        if (growth <= most[least].growth)
            continue;
        most[least].place = site;
        most[least].growth = growth;
        for (size_t i = 0; i < MOST_PLACES; i++)
            least = most[i].growth < most[least].growth ? i : least;
    }
    for (size_t i = 0; i < MOST_PLACES; i++) {
        if (most[i].place)
            MW_STORE(mw_site(most[i].place)->stacks_wanted, STACKS_FOR_A_PLACE);
    }
}

void mw_focus_renew(void)
{
    struct mw_buffer now = {0};
    uint32_t end = mw_sites_end();
    const uint64_t *live = read_live(&now, end);

    mw_pc_caches_init(true);
    if (live)
        grant_stacks(live, end);

    /* In this order, so that a fork never inherits a table that is gone. */
    struct mw_buffer old = last_live;

    last_live = (struct mw_buffer){0};
    MW_IN_ORDER();
    mw_buffer_release(&old);
    last_live = now;
    mw_focus_ends_at = mw_milliseconds() + MILLISECONDS;
}

bool mw_focus_is_on(void)
{
    uint64_t end = MW_LOAD(mw_focus_ends_at);

    if (end && mw_clock_microseconds(CLOCK_MONOTONIC_COARSE) / 1000 >= end)
        atomic_compare_exchange_strong(&mw_focus_ends_at, &end, 0);
    return MW_LOAD(mw_focus_ends_at) != 0;
}

bool mw_focus_wants_stack(uint32_t place)
{
    uint16_t wanted = mw_focus_is_on() && place ? MW_LOAD(mw_site(place)->stacks_wanted) : 0;

    if (wanted)
        MW_STORE(mw_site(place)->stacks_wanted, wanted - 1);
    return wanted;
}
