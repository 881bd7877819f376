/* The live blocks and objects, summed by site and age. Use it with the hooks suspended. */
#pragma once

#include "space/breakdown.h"

struct mw_age_group {
    uint32_t site;
    uint32_t age; /* in GCs; from 64 on, rounded down to its three highest bits */
    uint64_t bytes;
    uint64_t absent_bytes; /* of blocks: the part that is not resident */
    uint64_t copied_bytes; /* see mw_sharing_copied */
    uint64_t weight;       /* of blocks: pass it to mw_whole_blocks for a count */
    double objects;
    double variance; /* of the objects' bytes */
    /* The objects that won the same toss err together. This is the last run of them. */
    double run_bytes;
    uint8_t run_segment;
};

struct mw_ages {
    struct mw_buffer groups;
    /* What is this old has been through a major GC. No group has ages on both sides. 0 for none. */
    uint32_t settled_age;
    uint32_t last_major; /* the generation that that GC began */
};

/*
 * Fills zeroed ages, and adds each block to `breakdown`. A scan's copy has none, and gets no
 * objects. Other threads are held up for one region at a time, for all huge blocks, and for all of
 * the objects.
 */
void mw_sum_by_age(struct mw_ages *ages, struct mw_breakdown *breakdown);
