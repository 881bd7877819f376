#include "ledger/sampling.h"

#include <math.h>

#include "base/lock.h"
#include "base/memory.h"
#include "ledger/intern.h"

/*
 * Block counts are fixed-point while sampling: a sample may stand for 1.58 blocks, and rounding
 * that would bias the count.
 */
enum { PARTS_OF_A_BLOCK = 256 };

size_t mw_sample_interval;
MW_THREAD_LOCAL size_t mw_sample_gap;
_Atomic uint64_t mw_sample_filter[MW_FILTER_ENTRIES / 64];

/* How many records each entry of the filter has. A count that reaches 255 stays there. */
static uint8_t filter_counts[MW_FILTER_ENTRIES];
static struct mw_lock filter_lock;

static _Atomic uint64_t next_seed;
static MW_THREAD_LOCAL uint64_t random_state;

/*
 * The gaps come in batches, with one from each of these equally likely parts of the distribution,
 * in a random order. A batch then has nearly the same length each time, so a line that makes most
 * of the blocks has a much smaller error than with independent gaps.
 */
enum { STRATA = 16, ALL_STRATA = (1 << STRATA) - 1 };

static MW_THREAD_LOCAL struct {
    uint16_t strata_used; /* a bit for each; 0 during the first gap */
    uint16_t first_draw;  /* the uniform number that gave the first gap, in 65,536ths */
    uint32_t later_parts; /* of the present gap */
} batch;

void mw_sampling_start(size_t interval, uint64_t seed)
{
    mw_sample_interval = interval;
    next_seed = seed;
    if (interval)
        mw_memory_count(sizeof(mw_sample_filter) + sizeof(filter_counts));
}

double mw_draw_uniform(void)
{
    if (random_state == 0)
        random_state = mw_hash_word(0, next_seed++);
    random_state += 0xa0761d6478bd642fU;
    return (double)((mw_hash_word(mw_hash_word(0, random_state), 0) >> 11) + 1) * 0x1p-53;
}

static size_t in_bytes(double intervals)
{
    return (size_t)(intervals * (double)mw_sample_interval) + 1;
}

static unsigned draw_below(unsigned limit)
{
    return (unsigned)((1 - mw_draw_uniform()) * limit);
}

static unsigned take_stratum(void)
{
    unsigned unused = ALL_STRATA & ~(unsigned)batch.strata_used;

    for (unsigned skipped = draw_below((unsigned)__builtin_popcount(unused)); skipped; skipped--)
        unused &= unused - 1;
    batch.strata_used |= unused & -unused;
    return (unsigned)__builtin_ctz(unused);
}

/*
 * To be unbiased from its first byte, a thread starts as if at a random point of an endless series
 * of batches: its first gap is the end of a longer one, at a random place in its batch.
 */
static void join_batch(void)
{
    double share = batch.first_draw * 0x1p-16 * mw_draw_uniform();

    batch.strata_used = (uint16_t)(1 << MW_MIN((unsigned)(share * STRATA), STRATA - 1));
    for (unsigned earlier = draw_below(STRATA); earlier; earlier--)
        take_stratum();
}

static size_t draw_gap(void)
{
    if (batch.strata_used == 0)
        join_batch();
    if (batch.strata_used == ALL_STRATA)
        batch.strata_used = 0;
    return in_bytes(-log((take_stratum() + mw_draw_uniform()) / STRATA));
}

static bool ends_gap(size_t size)
{
    if (mw_sample_gap == 0) {
        double draw = mw_draw_uniform();

        batch = (__typeof__(batch)){.first_draw = (uint16_t)(draw * UINT16_MAX)};
        mw_sample_gap = in_bytes(-log(draw));
    }
    if (mw_sample_skips(size))
        return false;
    /* The gaps run on through the block, unless it is so large that they may as well restart. */
    if (size > STRATA * mw_sample_interval)
        mw_sample_gap = 0;
    while (mw_sample_gap && !mw_sample_skips(size)) {
        size -= mw_sample_gap;
        mw_sample_gap = draw_gap();
    }
    return true;
}

bool mw_sample_takes(size_t size)
{
    if (mw_sample_gap)
        mw_sample_gap += (size_t)batch.later_parts * MW_LONGEST_PART;

    bool taken = ends_gap(size);

    batch.later_parts = mw_sample_gap ? (uint32_t)((mw_sample_gap - 1) / MW_LONGEST_PART) : 0;
    mw_sample_gap -= (size_t)batch.later_parts * MW_LONGEST_PART;
    return taken;
}

void mw_filter_change(uintptr_t address, int change)
{
    if (!mw_sample_interval)
        return;

    unsigned entry = mw_filter_entry(address);
    _Atomic uint64_t *word = &mw_sample_filter[entry / 64];
    uint64_t bit = 1ULL << entry % 64;

    mw_lock(&filter_lock);
    if (filter_counts[entry] != UINT8_MAX)
        filter_counts[entry] += change;
    MW_STORE(*word, filter_counts[entry] ? MW_LOAD(*word) | bit : MW_LOAD(*word) & ~bit);
    mw_unlock(&filter_lock);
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
