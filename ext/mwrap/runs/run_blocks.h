/* Charges a block to the runs of the fiber that makes it. From a hook, after its site was found. */
#pragma once

#include "locate/locate.h"

struct mw_run_sample {
    uint64_t bytes; /* 0 if the block is not sampled */
    uint32_t site;
    unsigned lane;
};

/* In two steps, because a realloc's stack must be walked before the real call. */
struct mw_run_sample mw_run_sample_draw(size_t size, uint32_t site, const void *caller);
void mw_run_sample_add(struct mw_run_sample sample, void *block, size_t size);

void mw_run_sample_block(void *block, size_t size, uint32_t site, const void *caller);
