/*
 * A table that finds the live block around any address. It is for the scan's copy of the process,
 * and is never freed.
 */
#pragma once

#include "ledger/bucket.h"
#include "ledger/index.h"

enum mw_mark { MW_UNMARKED, MW_REACHED, MW_LOST, MW_LOST_INDIRECTLY };

struct mw_scanned_block {
    uintptr_t start;
    uint64_t size : 40;
    uint64_t is_new : 1;      /* made since the last watch began */
    uint64_t is_contents : 1; /* of a String or an Array */
    uint64_t site : MW_SITE_BITS;
    uint64_t mark : 2;
};

/* The blocks in one span of 4 KiB. Blocks are numbered from 1. */
struct mw_span {
    uint32_t first; /* the lowest of those that start here */
    uint32_t count;
    uint32_t entering; /* the block that starts in an earlier span and reaches into this one */
};

enum { MW_SPAN_BITS = 12, MW_SPAN_SIZE = 1 << MW_SPAN_BITS, MW_DIRECTORY_BITS = 30 };

struct mw_blocks {
    struct mw_scanned_block *all;
    uint32_t count;
    struct mw_span **directories; /* each has the spans of 1 GiB */
};

/* False when there is no memory. */
bool mw_blocks_gather(struct mw_blocks *blocks);

/* NULL if no block is near. */
MW_INLINE const struct mw_span *mw_blocks_span(const struct mw_blocks *blocks, uintptr_t address)
{
    const struct mw_span *directory =
        address >> MW_ADDRESS_BITS ? NULL : blocks->directories[address >> MW_DIRECTORY_BITS];
    const struct mw_span *span =
        directory ? &directory[address % (1UL << MW_DIRECTORY_BITS) >> MW_SPAN_BITS] : NULL;

    return span && (span->count | span->entering) ? span : NULL;
}

/* The number of the block that holds the address, or 0. An empty block holds its start. */
MW_INLINE uint32_t mw_blocks_find(const struct mw_blocks *blocks, uintptr_t address)
{
    const struct mw_span *span = mw_blocks_span(blocks, address);
    if (!span)
        return 0;

    /* Each step of the search would wait for memory in turn. The answer is likely to be here. */
    uint32_t number = span->first;
    __builtin_prefetch(&blocks->all[number + address % MW_SPAN_SIZE * span->count / MW_SPAN_SIZE]);
    __builtin_prefetch(&blocks->all[number + span->count / 4]);
    __builtin_prefetch(&blocks->all[number + span->count * 3 / 4]);
    for (uint32_t left = span->count; left > 1; left -= left / 2)
        number += blocks->all[number + left / 2].start <= address ? left / 2 : 0;
    if (!span->count || blocks->all[number].start > address)
        number = span->entering;

    const struct mw_scanned_block *block = &blocks->all[number];
    return address - block->start < block->size || address == block->start ? number : 0;
}
