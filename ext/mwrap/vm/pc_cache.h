/*
 * From a pc to a number of up to 20 bits, shared by all Ractors and read without a lock. Entries go
 * when the block that holds the pc is freed. May be used inside malloc.
 */
#pragma once

#include "ledger/bucket.h"

enum { MW_PC_SETS = 8192, MW_PC_WAYS = 2 };

/* The largest number, which marks a frame that is skipped. */
enum { MW_SKIP_FRAME = (1 << MW_SITE_BITS) - 1 };

/*
 * The pc and its number share one word, so a reader never sees half of an update. The owner is the
 * iseq: comparing it rejects a stale pc that a JIT left in the frame, without following a pointer.
 */
struct mw_pc_entry {
    _Atomic uint64_t pc_and_number;
    _Atomic(const void *) owner;
};

/* It uses more of its sets as entries come, so that a small program touches few pages. */
struct mw_pc_cache {
    _Atomic uint32_t mask; /* one less than the sets in use */
    uint32_t most_sets;
    _Atomic uint32_t stores;
    _Alignas(64) struct mw_pc_entry sets[MW_PC_SETS][MW_PC_WAYS];
};

MW_SHARED struct mw_pc_cache mw_line_cache;  /* to sites */
MW_SHARED struct mw_pc_cache mw_frame_cache; /* to the frames of stacks */

/* Incremented when code has been freed or a sweep may begin, so that saved frames may be stale. */
MW_SHARED _Atomic uint32_t mw_code_changes;

/*
 * May be called again to add the frame cache, before the first stack is walked. That cache is never
 * switched off, because its entries would then outlive their code.
 */
void mw_pc_caches_init(bool with_frames);

MW_INLINE struct mw_pc_entry *mw_pc_set(struct mw_pc_cache *cache, const void *pc)
{
    return cache->sets[(uintptr_t)pc / sizeof(uintptr_t) & MW_LOAD(cache->mask)];
}

MW_INLINE uint64_t mw_pc_tag(const void *pc)
{
    return (uint64_t)((uintptr_t)pc / sizeof(uintptr_t)) << MW_SITE_BITS;
}

/* 0 for a miss. */
MW_INLINE uint32_t mw_pc_lookup(struct mw_pc_cache *cache, const void *pc, const void *owner)
{
    const struct mw_pc_entry *set = mw_pc_set(cache, pc);

    for (unsigned way = 0; way < MW_PC_WAYS; way++) {
        uint64_t number = MW_LOAD(set[way].pc_and_number) ^ mw_pc_tag(pc);
        if (MW_LIKELY(number <= MW_SKIP_FRAME && MW_LOAD(set[way].owner) == owner))
            return (uint32_t)number;
    }
    return 0;
}

struct mw_code_block {
    const void *start;
    size_t size;
};

/* Stores nothing if the block's free cannot be watched for. */
void mw_pc_store(struct mw_pc_cache *cache, const void *pc, const void *owner, uint32_t number,
                 struct mw_code_block block);
