/* The top lines by live bytes, for the end of a run. Use it with the hooks suspended. */
#pragma once

#include "base/base.h"

enum { MW_SUMMARY_ROWS = 10 };

struct mw_summary_row {
    uint32_t site;
    uint64_t bytes;
    uint64_t blocks;
};

struct mw_summary {
    struct mw_summary_row rows[MW_SUMMARY_ROWS]; /* largest first */
    size_t sites; /* how many sites are ranked, including those beyond the rows */
    struct mw_summary_row interpreter; /* Ruby's own blocks, made outside any line */
    uint64_t bytes;
    uint64_t blocks;
};

void mw_summary_take(struct mw_summary *summary);
void mw_summary_print(const struct mw_summary *summary, bool after_gc);
