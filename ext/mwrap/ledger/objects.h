/*
 * The sampled objects that are alive, or were at the last GC. The ledger never reads one. Suspend
 * the hooks. One thread at a time may change them, and any may read.
 */
#pragma once

#include "ledger/runs.h"

struct mw_object {
    uintptr_t address;
    float weight; /* how many objects it stands for */
    uint32_t site;
    uint32_t generation;
    uint16_t size;
    /* 0 if its segment was certain to be watched. Neighbours with one number won the same toss. */
    uint8_t segment;
    uint8_t type : 6;
    bool is_rough : 1;     /* the heap was steady, so its toss may stand for any number of others */
    bool has_survived : 1; /* a GC */
    uint32_t load;         /* see loads.h; such a sample is of a series apart, and has no site */
    mw_stamp stamp;
    uint32_t run_bytes; /* that its runs were charged */
};

static inline int64_t mw_object_bytes(const struct mw_object *object)
{
    return (int64_t)((double)object->weight * object->size);
}

/* How often samples were given up: for lack of memory or stack, or as their fate is unknown. */
MW_SHARED _Atomic uint64_t mw_objects_lost;

/* The size of the heap that they are in, which their estimates must not exceed. */
MW_SHARED _Atomic uint64_t mw_object_heap_bytes;

void mw_object_add(struct mw_object object);

/* Drops those for which `keep` returns false. It may change their address, size and survival. */
void mw_objects_filter(bool (*keep)(struct mw_object *object));

/*
 * The visitor may allocate only private memory. If the estimates come to more than the heap could
 * hold, the least certain weights are scaled down.
 */
void mw_objects_walk(void (*visit)(struct mw_object object, void *argument), void *argument);

/* The same for the samples of loads, which mw_objects_walk leaves out. */
void mw_objects_walk_loads(void (*visit)(struct mw_object object, void *argument), void *argument);
