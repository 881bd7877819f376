/* The live blocks, summed by site and age. Use it with the hooks suspended. */
#pragma once

#include "space/breakdown.h"

struct mw_age_group {
    uint32_t site;
    uint32_t age; /* in GCs; from 64 on, rounded down to its three highest bits */
    uint64_t bytes;
    uint64_t weight; /* pass it to mw_whole_blocks for a count */
};

/*
 * Fills an empty buffer with groups, and adds each block to `breakdown` unless that is NULL.
 * Other threads are held up for one region at a time.
 */
void mw_sum_by_age(struct mw_buffer *groups, uint32_t generation, struct mw_breakdown *breakdown);
