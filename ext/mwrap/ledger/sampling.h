/*
 * Sampling by bytes. Each thread counts down a gap drawn from an exponential distribution, and the
 * block that ends the gap is recorded. That block is weighted to stand for those that were skipped,
 * so every counter is an unbiased estimate. Everything here may be called inside malloc.
 */
#pragma once

#include "base/base.h"

enum { MW_FILTER_ENTRIES = 1 << 16 };

/* A gap is passed over in parts, so that objects/sampler.c has its tosses at any interval. */
enum { MW_LONGEST_PART = 256 * 1024 };

/* The mean gap in bytes, or 0 when every block is recorded. */
MW_SHARED size_t mw_sample_interval;

/*
 * The bytes that the fast path may pass over: the rest of the gap, or a part of a long one. It is 0
 * until drawn, and always without sampling. It may be set to 0 at any time: the gaps then start
 * afresh, which adds no bias.
 */
MW_SHARED MW_THREAD_LOCAL size_t mw_sample_gap;

/* A bit for each entry that some record hashes to. It is small, so as to stay in the CPU's cache.
 */
MW_SHARED _Atomic uint64_t mw_sample_filter[MW_FILTER_ENTRIES / 64];

/* Before the first block is recorded. */
void mw_sampling_start(size_t interval, uint64_t seed);

/* The fast path: true if the block is not sampled. If it returns false, call mw_sample_takes. */
MW_INLINE bool mw_sample_skips(size_t size)
{
    if (size >= mw_sample_gap)
        return false;
    mw_sample_gap -= size;
    return true;
}

bool mw_sample_takes(size_t size);

/* In (0, 1], from the calling thread's own generator. */
double mw_draw_uniform(void);

/*
 * A second sample, of the recorded blocks. Returns what the block stands for, or 0. One of `gap`
 * bytes or more stands for itself, and a smaller one is taken off `left`. These gaps are uniform
 * around `gap`, so that they keep step with no loop.
 */
MW_INLINE uint64_t mw_count_down(int64_t *left, uint64_t bytes, uint64_t gap)
{
    uint64_t weight = 0;

    if (bytes >= gap)
        return bytes;
    for (*left -= (int64_t)bytes; *left < 0; weight += gap)
        *left += (int64_t)((0.5 + mw_draw_uniform()) * (double)gap);
    return weight;
}

/* Neighbours share a cache line. Each 2 MiB has its own offset, or aligned blocks would collide. */
MW_INLINE unsigned mw_filter_entry(uintptr_t address)
{
    return (unsigned)((address >> 5) + (address >> 21) * 0x9e37) % MW_FILTER_ENTRIES;
}

/* The fast path of a free: true if the address certainly has no record. */
MW_INLINE bool mw_sample_rules_out(uintptr_t address)
{
    unsigned entry = mw_filter_entry(address);

    return mw_sample_interval &&
           MW_LIKELY(!(MW_LOAD(mw_sample_filter[entry / 64]) >> entry % 64 & 1));
}

/* Call for each record that is added (1) or removed (-1). */
void mw_filter_change(uintptr_t address, int change);

/* What one recorded block adds to the counters. The same size always gives the same weight. */
struct mw_weight {
    uint64_t bytes;
    uint64_t blocks; /* in fractions of a block while sampling: see mw_whole_blocks */
};

struct mw_weight mw_weigh(size_t size);
uint64_t mw_whole_blocks(uint64_t weight);
