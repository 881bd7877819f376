/* One cache line of a block table: six records, searched all at once. */
#pragma once

#include "base/base.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { MW_BUCKET_SLOTS = 6 };

/*
 * A record, from its lowest bit:
 *
 *   16 bits  size, or MW_SIZE_BIG: the region has the size
 *   20 bits  site
 *    2 bits  why its free is watched, if it is
 *   26 bits  generation, modulo 2^26
 */
typedef uint64_t mw_record;

enum { MW_SIZE_BIG = 0xffff, MW_SITE_BITS = 20, MW_GENERATION_MASK = (1 << 26) - 1 };
#define MW_RECORD_SAMPLE ((mw_record)1 << 36) /* of a run or a load */
#define MW_RECORD_CODE ((mw_record)1 << 37)
#define MW_RECORD_WATCHED (MW_RECORD_SAMPLE | MW_RECORD_CODE)

/*
 * A record with no site needs no generation. This one marks a placeholder: a record that exists
 * only so that its free can be watched, for a block that was not sampled or is older than the
 * ledger.
 */
enum { MW_PLACEHOLDER_GENERATION = 1 };

MW_INLINE mw_record mw_record_pack(size_t size, uint32_t site, uint32_t generation)
{
    MW_ASSERT(site < 1 << MW_SITE_BITS);
    return MW_MIN(size, MW_SIZE_BIG) | (mw_record)site << 16 | (mw_record)generation << 38;
}

MW_INLINE size_t mw_record_size(mw_record record)
{
    return (uint16_t)record;
}

MW_INLINE uint32_t mw_record_site(mw_record record)
{
    return (uint32_t)(record >> 16) & ((1 << MW_SITE_BITS) - 1);
}

MW_INLINE uint32_t mw_record_generation(mw_record record)
{
    return (uint32_t)(record >> 38);
}

MW_INLINE uint32_t mw_record_age(mw_record record, uint32_t generation_now)
{
    return (generation_now - mw_record_generation(record)) & MW_GENERATION_MASK;
}

struct mw_bucket {
    _Alignas(64) uint16_t keys[MW_BUCKET_SLOTS]; /* 0 for a free slot */
    uint32_t overflowed; /* how many records did not fit here, and are in a later bucket */
    mw_record records[MW_BUCKET_SLOTS];
};

/* A bit set of slots, with two bits for each slot. */
typedef unsigned mw_slots;

MW_INLINE unsigned mw_first_slot(mw_slots slots)
{
    return (unsigned)__builtin_ctz(slots) / 2;
}

#ifdef __SSE2__
MW_INLINE mw_slots mw_bucket_match(const struct mw_bucket *bucket, uint16_t key)
{
    __m128i keys = _mm_load_si128((const __m128i *)bucket);
    return (mw_slots)_mm_movemask_epi8(_mm_cmpeq_epi16(keys, _mm_set1_epi16((short)key))) & 0xfff;
}
#else
MW_INLINE mw_slots mw_bucket_match(const struct mw_bucket *bucket, uint16_t key)
{
    mw_slots slots = 0;

    for (unsigned slot = 0; slot < MW_BUCKET_SLOTS; slot++)
        slots |= (mw_slots)(bucket->keys[slot] == key) << (2 * slot);
    return slots;
}
#endif

MW_INLINE void mw_bucket_fill(struct mw_bucket *bucket, unsigned slot, uint16_t key,
                              mw_record record)
{
    MW_ASSERT(key != 0 && bucket->keys[slot] == 0);
    bucket->records[slot] = record;
    MW_IN_ORDER();
    bucket->keys[slot] = key;
}
