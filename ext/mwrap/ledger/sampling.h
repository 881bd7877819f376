/*
 * Sampling by bytes. Each thread counts down a gap drawn from an exponential distribution, and the
 * block that ends it is recorded. That block then stands for those that were passed over, so every
 * counter is an unbiased estimate. Everything here may be called inside malloc.
 */
#ifndef MW_LEDGER_SAMPLING_H
#define MW_LEDGER_SAMPLING_H

#include "base/base.h"

enum { MW_FILTER_BITS = 16 };

/* The mean gap in bytes, or 0 when every block is recorded. */
MW_SHARED size_t mw_sample_interval;

/* 0 until it is drawn, and for good without sampling. A fresh draw is as good as what was left. */
MW_SHARED MW_THREAD_LOCAL size_t mw_sample_gap;

/* How many records hash to each place. A count that reaches 255 stays there. */
MW_SHARED _Atomic uint8_t mw_sample_filter[1 << MW_FILTER_BITS];

/* Before the first block is recorded. */
void mw_sampling_start(size_t interval, uint64_t seed);

/* The whole cost of a block that is passed over. If it says no, ask mw_sample_takes. */
MW_INLINE bool mw_sample_skips(size_t size)
{
    if (size >= mw_sample_gap)
        return false;
    mw_sample_gap -= size;
    return true;
}

bool mw_sample_takes(size_t size);

MW_INLINE _Atomic uint8_t *mw_filter_count(uintptr_t address)
{
    return &mw_sample_filter[address * 0x9e3779b97f4a7c15U >> (64 - MW_FILTER_BITS)];
}

/* The whole cost of freeing such a block. */
MW_INLINE bool mw_sample_rules_out(uintptr_t address)
{
    return mw_sample_interval && MW_LIKELY(!MW_LOAD(*mw_filter_count(address)));
}

/* For each record that is put in (1) or taken out (-1). */
void mw_filter_change(uintptr_t address, int change);

/* What one recorded block adds to the counters. The same size always gives the same weight. */
struct mw_weight {
    uint64_t bytes;
    uint64_t blocks; /* in fractions of a block while sampling: see mw_whole_blocks */
};

struct mw_weight mw_weigh(size_t size);
uint64_t mw_whole_blocks(uint64_t weight);

#endif
