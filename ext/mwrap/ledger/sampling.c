#include "ledger/sampling.h"

#include <math.h>

#include "base/memory.h"
#include "ledger/intern.h"

/*
 * Block counts are fixed-point while sampling: a sample may stand for 1.58 blocks, and rounding
 * that would bias the count.
 */
enum { PARTS_OF_A_BLOCK = 256 };

size_t mw_sample_interval;
MW_THREAD_LOCAL size_t mw_sample_gap;
_Atomic uint8_t mw_sample_filter[1 << MW_FILTER_BITS];

static _Atomic uint64_t next_seed;
static MW_THREAD_LOCAL uint64_t random_state;

void mw_sampling_start(size_t interval, uint64_t seed)
{
    mw_sample_interval = interval;
    next_seed = seed;
    if (interval)
        mw_memory_count(sizeof(mw_sample_filter));
}

/* In (0, 1]. */
static double draw_uniform(void)
{
    if (random_state == 0)
        random_state = mw_hash_word(0, next_seed++);
    random_state += 0xa0761d6478bd642fU;
    return (double)((mw_hash_word(mw_hash_word(0, random_state), 0) >> 11) + 1) * 0x1p-53;
}

static size_t draw_gap(void)
{
    return (size_t)(-log(draw_uniform()) * (double)mw_sample_interval) + 1;
}

bool mw_sample_takes(size_t size)
{
    if (mw_sample_gap == 0)
        mw_sample_gap = draw_gap();
    if (mw_sample_skips(size))
        return false;
    mw_sample_gap = draw_gap();
    return true;
}

void mw_filter_change(uintptr_t address, int change)
{
    if (!mw_sample_interval)
        return;

    _Atomic uint8_t *shared = mw_filter_count(address);
    uint8_t count = MW_LOAD(*shared);
    while (count != UINT8_MAX && !atomic_compare_exchange_weak(shared, &count, count + change))
        continue;
}

struct mw_weight mw_weigh(size_t size)
{
    if (!mw_sample_interval)
        return (struct mw_weight){size, 1};

    double chance = size ? -expm1(-(double)size / (double)mw_sample_interval) : 1;
    return (struct mw_weight){(uint64_t)llrint((double)size / chance),
                              (uint64_t)llrint(PARTS_OF_A_BLOCK / chance)};
}

uint64_t mw_whole_blocks(uint64_t weight)
{
    return mw_sample_interval ? (weight + PARTS_OF_A_BLOCK / 2) / PARTS_OF_A_BLOCK : weight;
}
