/* What each site holds in one run, and the run's peak. For runs.c, with its lock held. */
#pragma once

#include "ledger/runs.h"

struct mw_run {
    struct mw_run *outer; /* or the next spare one */
    struct mw_buffer shares;
    struct mw_run_figures figures;
    mw_stamp stamp;
    uint32_t number; /* among all the structures */
    uint32_t peak_number;
    uint64_t began; /* on the monotonic clock */
    uint64_t allocated_before;
    uint64_t heap_before;
    bool has_seen_gc;
};

/* It stops at 0. */
static inline uint64_t mw_changed(uint64_t bytes, int64_t change)
{
    return change < 0 ? bytes - MW_MIN(bytes, (uint64_t)-change) : bytes + (uint64_t)change;
}

/* `young` is of objects that no GC has seen, and `settled` of all else. */
void mw_shares_change(struct mw_run *run, uint32_t site, int64_t settled, int64_t young);

/* Before the run's figures are read. */
void mw_shares_settle(struct mw_run *run);
uint64_t mw_shares_unsure(const struct mw_run *run);

void mw_shares_learn_from_marking(struct mw_run *run);
void mw_shares_clear(struct mw_run *run);

/* In a forked child, for all runs. */
void mw_shares_abandon(void);
