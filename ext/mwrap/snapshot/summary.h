/* The lines that hold most memory, for the end of a run. Use it with the hooks suspended. */
#pragma once

#include "base/base.h"

enum { MW_SUMMARY_ROWS = 10 };

struct mw_summary_row {
    uint32_t site;
    uint64_t live_bytes;
    uint64_t blocks;
    uint64_t absent_bytes; /* the part of `live_bytes` that is not resident */
    uint64_t object_bytes;
    uint64_t mapped_bytes;
    uint64_t peak_bytes; /* of all kinds, when the process held most */
};

struct mw_summary {
    struct mw_summary_row rows[MW_SUMMARY_ROWS]; /* largest first */
    size_t ranked;                               /* how many lines, with those beyond the rows */
    struct mw_summary_row rest;                  /* those beyond the rows */
    struct mw_summary_row interpreter;           /* Ruby's own, made outside any line */
    struct mw_summary_row total;
    uint64_t peak_bytes;
    uint64_t peak_rss;
    uint32_t shrunk_site; /* the line that has freed most since the peak */
    uint64_t shrunk_bytes;
    size_t object_interval;
    const char *object_problem;
    bool has_blocks_alone; /* for lack of memory */
};

void mw_summary_take(struct mw_summary *summary);
void mw_summary_print(const struct mw_summary *summary, bool after_gc);
