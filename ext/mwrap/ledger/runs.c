#include "ledger/runs.h"

#include <string.h>

#include "base/address_map.h"
#include "base/clock.h"
#include "base/memory.h"
#include "ledger/ledger.h"
#include "ledger/objects.h"
#include "ledger/run_shares.h"
#include "ledger/sampling.h"
#include "ledger/spikes.h"
#include "ledger/state.h"

enum { LANE_BITS = 12, BYTES_BETWEEN_SAMPLES = 64 * 1024 };

_Atomic uint64_t mw_runs_left_out;
_Atomic uint16_t mw_lane_uses[MW_MAX_LANES + 1];

struct mw_lane mw_lanes[MW_MAX_LANES + 1];
_Atomic unsigned mw_lanes_used;
struct mw_run_state mw_run_state;

static struct mw_lock lock;

/*
 * A child abandons its parent's state, which a thread may have been changing. The lanes that were
 * in use are not handed out again, since the forking fiber may still have one.
 */
static void lock_runs(void)
{
    mw_lock(&lock);
    if (MW_LIKELY(MW_LOAD(mw_run_state.epoch) == mw_fork_current_epoch()))
        return;
    memset(mw_lanes, 0, (mw_lanes_used + 1) * sizeof(*mw_lanes));
    mw_shares_abandon();
    mw_run_state = (struct mw_run_state){mw_fork_current_epoch()};
    mw_runs_left_out = 0;
    mw_spikes_forget();
}

unsigned mw_lane_open(void)
{
    lock_runs();

    unsigned lane = mw_run_state.spare_lane;

    if (lane)
        mw_run_state.spare_lane = mw_lanes[lane].next_spare;
    else if (mw_lanes_used < MW_MAX_LANES)
        lane = ++mw_lanes_used;
    mw_unlock(&lock);
    return lane;
}

unsigned mw_last_lane(void)
{
    return MW_LOAD(mw_lanes_used);
}

static struct mw_run *take_spare_run(void)
{
    struct mw_run *run = mw_run_state.spare_run;

    if (run)
        mw_run_state.spare_run = run->outer;
    else if ((run = mw_memory_keep(sizeof(*run))))
        run->number = ++mw_run_state.runs_made;
    return run;
}

static void push(unsigned number, struct mw_run *run, uint64_t objects_made)
{
    struct mw_lane *lane = &mw_lanes[number];

    run->stamp = lane->last = ((lane->last >> LANE_BITS) + 1) << LANE_BITS | number;
    run->outer = lane->innermost;
    run->has_seen_gc = false;
    lane->has_wrapped = run->outer && (lane->has_wrapped || run->stamp == lane->first);
    run->allocated_before = MW_LOAD(lane->allocated);
    run->heap_before = MW_LOAD(mw_object_heap_bytes);
    run->figures.started = run->figures.peak_time = mw_clock_microseconds(CLOCK_REALTIME);
    run->began = mw_microseconds();
    if (lane->depth++ == 0) {
        lane->first = run->stamp;
        lane->objects_before = objects_made;
        lane->until_sample = (int64_t)(mw_draw_uniform() * BYTES_BETWEEN_SAMPLES);
    }
    lane->measures += run->figures.measure != 0;
    lane->innermost = run;
}

bool mw_run_begin(unsigned lane, struct mw_run_figures figures, uint64_t objects_made)
{
    lock_runs();

    struct mw_run *run = lane && mw_lanes[lane].depth < MW_MAX_RUN_DEPTH ? take_spare_run() : NULL;

    if (run) {
        run->figures = figures;
        push(lane, run, objects_made);
    } else {
        mw_runs_left_out++;
    }
    mw_unlock(&lock);
    return run != NULL;
}

/* Returns false if none of the stamp's runs is open. Stamps wrap, so they count from the first. */
static bool charge(mw_stamp stamp, uint32_t site, int64_t settled, int64_t young)
{
    const struct mw_lane *lane = &mw_lanes[stamp & MW_MAX_LANES];
    uint32_t order = stamp - lane->first;

    if (!lane->innermost || (order > lane->last - lane->first && !lane->has_wrapped))
        return false;
    for (struct mw_run *run = lane->innermost; run; run = run->outer) {
        if (run->stamp - lane->first <= order)
            mw_shares_change(run, site, settled, young);
    }
    return true;
}

static struct mw_run_figures read_run(struct mw_run *run)
{
    mw_shares_settle(run);

    struct mw_run_figures figures = run->figures;

    figures.duration = mw_microseconds() - run->began;
    figures.peak_time = MW_MAX(figures.peak_time, figures.started);
    figures.allocated =
        MW_LOAD(mw_lanes[run->stamp & MW_MAX_LANES].allocated) - run->allocated_before;
    /* A sampled peak can exceed a count that is exact. */
    figures.peak = MW_MIN(figures.peak, figures.allocated);
    figures.unsure = mw_shares_unsure(run);
    return figures;
}

static void pop(struct mw_lane *lane)
{
    struct mw_run *run = lane->innermost;
    struct mw_run_figures figures = read_run(run);

    if (!figures.measure)
        mw_spikes_add(run, figures);
    mw_shares_clear(run);
    lane->innermost = run->outer;
    lane->depth--;
    lane->measures -= figures.measure != 0;
    run->outer = mw_run_state.spare_run;
    mw_run_state.spare_run = run;
}

void mw_run_end(unsigned lane)
{
    lock_runs();
    if (mw_lanes[lane].innermost)
        pop(&mw_lanes[lane]);
    mw_unlock(&lock);
}

void mw_lane_close(unsigned lane)
{
    lock_runs();
    while (mw_lanes[lane].innermost)
        pop(&mw_lanes[lane]);
    mw_lane_uses[lane]++;
    mw_lanes[lane].next_spare = (uint16_t)mw_run_state.spare_lane;
    mw_run_state.spare_lane = lane;
    mw_unlock(&lock);
}

bool mw_run_read(unsigned lane, struct mw_run_figures *figures)
{
    lock_runs();

    struct mw_run *run = mw_lanes[lane].innermost;

    if (run)
        *figures = read_run(run);
    mw_unlock(&lock);
    return run != NULL;
}

/* With no lock, since only the lane's own fiber changes this, or a fork. */
mw_stamp mw_run_stamp(unsigned lane)
{
    return mw_lanes[lane].innermost && MW_LOAD(mw_run_state.epoch) == MW_LOAD(mw_fork_epoch)
               ? mw_lanes[lane].last
               : 0;
}

uint64_t mw_run_count_block(unsigned number, uint64_t bytes)
{
    struct mw_lane *lane = &mw_lanes[number];

    atomic_fetch_add_explicit(&lane->allocated, bytes, memory_order_relaxed);
    return lane->measures ? bytes
                          : mw_count_down(&lane->until_sample, bytes, BYTES_BETWEEN_SAMPLES);
}

void mw_run_add_block(unsigned lane, uintptr_t address, size_t size, uint32_t site, uint64_t bytes)
{
    if (!mw_ledger_watch(address, size, MW_WATCH_SAMPLE))
        return;
    lock_runs();

    struct mw_map_entry entry = {address, (uint64_t)site << 32 | mw_lanes[lane].last, bytes};

    if (mw_map_put(&mw_run_state.blocks, entry))
        charge(mw_lanes[lane].last, site, (int64_t)bytes, 0);
    mw_unlock(&lock);
}

void mw_runs_release_block(uintptr_t address)
{
    if (!MW_LOAD(mw_run_state.epoch))
        return;
    lock_runs();

    struct mw_map_entry entry = mw_map_take(&mw_run_state.blocks, address);

    if (entry.address)
        charge((mw_stamp)entry.number, entry.number >> 32, -(int64_t)entry.size, 0);
    mw_unlock(&lock);
}

uint32_t mw_run_add_object(unsigned number, uint32_t site, size_t size, double weight,
                           uint64_t objects_made)
{
    lock_runs();

    struct mw_lane *lane = &mw_lanes[number];
    /* Ruby may count the new object only after the hook. */
    uint64_t unclaimed = mw_changed(objects_made + 1, -(int64_t)lane->objects_before);
    double objects = MW_MAX(MW_MIN(weight, (double)unclaimed), 1);
    uint32_t bytes = (uint32_t)MW_MIN(objects * (double)size, UINT32_MAX);

    lane->objects_before += (uint64_t)objects;
    lane->allocated += bytes;
    charge(lane->last, site, 0, bytes);
    mw_unlock(&lock);
    return bytes;
}

void mw_runs_judge_object(mw_stamp stamp, uint32_t site, uint64_t bytes, bool is_young, bool lives)
{
    int64_t change = (int64_t)bytes;

    lock_runs();
    if (!is_young)
        charge(stamp, site, -change, 0);
    else if (charge(stamp, site, lives ? change : 0, -change) && !mw_site(site)->most_kept)
        mw_site(site)->most_kept = 1;
    mw_unlock(&lock);
}

void mw_runs_end_marking(void)
{
    if (!MW_LOAD(mw_run_state.epoch))
        return;
    lock_runs();
    for (unsigned lane = 1; lane <= mw_lanes_used; lane++) {
        for (struct mw_run *run = mw_lanes[lane].innermost; run; run = run->outer)
            mw_shares_learn_from_marking(run);
    }
    mw_unlock(&lock);
}

bool mw_runs_change_mapping(mw_stamp stamp, uint32_t site, int64_t bytes)
{
    lock_runs();

    bool is_open = charge(stamp, site, bytes, 0);

    if (is_open && bytes > 0)
        mw_lanes[stamp & MW_MAX_LANES].allocated += (uint64_t)bytes;
    mw_unlock(&lock);
    return is_open;
}

uint64_t mw_measure_live(unsigned lane)
{
    lock_runs();

    const struct mw_run *run = mw_lanes[lane].innermost;

    while (run && !run->figures.measure)
        run = run->outer;

    uint64_t live = run ? run->figures.live : 0;

    mw_unlock(&lock);
    return live;
}

void mw_runs_forget_ended(void)
{
    lock_runs();
    mw_runs_left_out = 0;
    mw_spikes_forget();
    mw_unlock(&lock);
}

void mw_runs_each(mw_run_visitor *visit, void *argument)
{
    lock_runs();
    for (unsigned lane = 1; lane <= mw_lanes_used; lane++) {
        for (struct mw_run *run = mw_lanes[lane].innermost; run; run = run->outer)
            visit(run, read_run(run), argument);
    }
    visit(NULL, (struct mw_run_figures){0}, argument);
    mw_unlock(&lock);
}
