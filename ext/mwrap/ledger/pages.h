/*
 * The pages of Ruby's heap, which are mapped and not malloc'ed: when each address came into use,
 * and when it was released. May be used inside mmap. Times are generations.
 */
#pragma once

#include "base/base.h"

struct mw_spans {
    uint64_t count;
    int64_t min; /* -1 with no data, like max */
    int64_t max;
    double mean;
    double squared_deviations;
};

struct mw_page_stats {
    struct mw_spans lifespans;
    struct mw_spans deathspans; /* from a page's release to the next use of its address */
    size_t live;
};

struct mw_live_page {
    uintptr_t address;
    uint32_t generation;
};

void mw_page_mapped(uintptr_t address, uint32_t generation);

/* Does nothing for an address that is not a live page's. */
void mw_page_unmapped(uintptr_t address, uint32_t generation);

bool mw_page_is_live(uintptr_t address);
struct mw_page_stats mw_page_stats(void);
double mw_spans_stddev(const struct mw_spans *spans);

/* Copies out up to `room` live pages, and returns how many there are. */
size_t mw_live_pages(struct mw_live_page *pages, size_t room);
