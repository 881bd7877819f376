/*
 * A run is one execution of a tagged block, such as a request. It is charged for what its fiber
 * allocates, whichever thread frees that. Runs nest, and a fiber's runs share a lane, which is
 * numbered from 1. A forked child has none of its parent's runs.
 *
 * Suspend the hooks. The lock in here may be taken under any other but private memory's.
 */
#pragma once

#include "base/buffer.h"

enum { MW_MAX_LANES = 4095, MW_MAX_RUN_DEPTH = 16 };

/* Which runs some memory belongs to: those that were open in one lane as it was made. 0 for none.
 */
typedef uint32_t mw_stamp;

struct mw_run_figures {
    uint32_t tag;
    uint32_t measure;  /* for a run of Mwrap.measure, a number that is not 0 */
    bool resumes;      /* a later part of work that has been counted, such as a request's body */
    uint64_t started;  /* in microseconds since 1970, as is `peak_time` */
    uint64_t duration; /* in microseconds */
    uint64_t peak_time;
    uint64_t allocated;
    uint64_t live;
    uint64_t peak;
    uint64_t unsure; /* objects that no GC has seen, and that are not in `peak` */
};

struct mw_run_holding {
    uint32_t site;
    uint64_t live;
    uint64_t at_peak;
};

/* How many runs had no figures, because too many were open. */
MW_SHARED _Atomic uint64_t mw_runs_left_out;

/* Changes as a lane closes, so that a number which was kept too long can be told from a new one. */
MW_SHARED _Atomic uint16_t mw_lane_uses[MW_MAX_LANES + 1];

/* No lane above this one has been opened. */
unsigned mw_last_lane(void);

/* These are for the lane's own fiber, or for any thread once that fiber is gone. */

/* 0 if there is none to spare. */
unsigned mw_lane_open(void);
/* Ends any runs that are still open in it. */
void mw_lane_close(unsigned lane);

/*
 * Takes the first three figures. If it returns true, call mw_run_end. A measure records every
 * block, and counts all garbage.
 */
bool mw_run_begin(unsigned lane, struct mw_run_figures figures, uint64_t objects_made);
void mw_run_end(unsigned lane);

/* The innermost run's figures so far. Returns false if there is none. */
bool mw_run_read(unsigned lane, struct mw_run_figures *figures);
mw_stamp mw_run_stamp(unsigned lane);

/* Counts a block. If it is to be sampled, returns the bytes that it then stands for. */
uint64_t mw_run_count_block(unsigned lane, uint64_t bytes);

/* After the ledger has the block. */
void mw_run_add_block(unsigned lane, uintptr_t address, size_t size, uint32_t site, uint64_t bytes);

/*
 * Returns the bytes that were charged, which may be for fewer objects than `weight`: no more than
 * the whole process has made since the lane opened.
 */
uint32_t mw_run_add_object(unsigned lane, uint32_t site, size_t size, double weight,
                           uint64_t objects_made);

/* The rest are for any thread. */

void mw_runs_release_block(uintptr_t address);

/* At the end of marking: call the first for each object that is young or dead, and then the second.
 */
void mw_runs_judge_object(mw_stamp stamp, uint32_t site, uint64_t bytes, bool is_young, bool lives);
void mw_runs_end_marking(void);

/* Returns false if the runs have all ended. */
bool mw_runs_change_mapping(mw_stamp stamp, uint32_t site, int64_t bytes);

void mw_runs_forget_ended(void);

/* What the lane's innermost measure holds, or 0. */
uint64_t mw_measure_live(unsigned lane);

/*
 * Calls the visitor with the lock held: for each open run, and last with NULL. It may allocate only
 * private memory.
 */
struct mw_run;
typedef void mw_run_visitor(const struct mw_run *run, struct mw_run_figures figures,
                            void *argument);
void mw_runs_each(mw_run_visitor *visit, void *argument);

/* For a visitor: copies the run's largest holdings, and returns how many. */
size_t mw_run_holdings(const struct mw_run *run, struct mw_run_holding *holdings, size_t room);
size_t mw_run_holding_count(const struct mw_run *run);
