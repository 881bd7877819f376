/*
 * How much garbage a block leaves lying depends on the state of Ruby's heap, and so on the tests
 * that ran before. So Mwrap.measure collects by the block's own memory. One runs at a time.
 */
#pragma once

#include "base/base.h"

struct mw_measure {
    unsigned lane;  /* 0 for none */
    uint64_t limit; /* that the verdict is about, or 0 */
};

/* With the GVL. Returns the one that it replaces. */
struct mw_measure mw_measure_set(struct mw_measure measure);

/* From a hook, with the hooks suspended. */
void mw_measure_saw_growth(unsigned lane);

/* From the postponed job. */
void mw_measure_collect_if_due(void);
