/* A bounded record of the largest runs that have ended, and of each tag's runs. */
#pragma once

#include "ledger/runs.h"

enum { MW_SPIKES = 64, MW_SPIKES_OF_ONE_TAG = 4, MW_HOLDINGS_OF_A_SPIKE = 32 };

/* These two need the runs' lock. */
void mw_spikes_add(const struct mw_run *run, struct mw_run_figures figures);
void mw_spikes_forget(void);

struct mw_listed_run {
    struct mw_run_figures figures;
    bool has_ended;
    size_t first_holding;
    size_t holdings;
};

struct mw_tag_runs {
    uint32_t tag;
    uint64_t count; /* that have ended */
    uint64_t peak;
    uint64_t recent_peak; /* of those that ended in the last five to ten minutes */
};

struct mw_run_list {
    struct mw_buffer runs;
    struct mw_buffer holdings;
    struct mw_buffer tags;
};

/* Fills a zeroed list with the open runs, and the record. Suspend the hooks. */
void mw_run_list_take(struct mw_run_list *list);
void mw_run_list_release(struct mw_run_list *list);
