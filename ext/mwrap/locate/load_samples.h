/* Samples what is made while files load. For use inside the hooks, after mw_enter. */
#pragma once

#include "ledger/sampling.h"
#include "vm/loading.h"

/* The mean bytes between samples, of blocks and of slots. */
enum { MW_LOAD_GAP = 2048 };

struct mw_load_sample {
    uint32_t load; /* 0 if the block is no sample */
    uint64_t bytes;
};

MW_INLINE bool mw_may_be_loading(void)
{
    return MW_LOAD(mw_loading_patience) > 0 || mw_sample_interval;
}

/* A file is compiled before any of it runs, so large new blocks look for the start of a load. */
MW_INLINE bool mw_block_may_be_of_load(size_t size)
{
    return mw_may_be_loading() || size >= MW_LOAD_GAP;
}

/* In two steps for realloc, since the frames must be read before it. */
struct mw_load_sample mw_load_sample_draw(size_t size, uint32_t site);
void mw_load_sample_add(struct mw_load_sample sample, void *block, size_t size);
void mw_load_sample_block(void *block, size_t size, uint32_t site);

/* 0 outside any load, and if the frames cannot be read now. The bytes are spent of patience. */
uint32_t mw_current_load(uint64_t block_bytes, uint64_t object_bytes);
