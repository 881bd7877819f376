#include "scan/blocks.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/sort.h"
#include "ledger/tally.h"
#include "locate/focus.h"
#include "vm/vm.h"

/* A copy may have collected, and its count is not published. */
enum { GENERATIONS_OF_A_COPY = 2 };

static void add_block(uint32_t site, struct mw_live_block block, void *table)
{
    struct mw_scanned_block entry = {block.address, block.size, mw_is_since_focus(block.generation),
                                     .site = site};

    mw_buffer_add(table, &entry, sizeof(entry));
}

static bool starts_before(const void *first, const void *second)
{
    const struct mw_scanned_block *a = first;
    const struct mw_scanned_block *b = second;

    return a->start < b->start;
}

/* The ledger's walk gives each region's blocks together, so sorting within regions is enough. */
static void sort_each_region(const struct mw_blocks *blocks)
{
    for (size_t first = 1, end = 1; first <= blocks->count; first = end) {
        while (end <= blocks->count &&
               (blocks->all[end].start ^ blocks->all[first].start) < MW_REGION_SIZE)
            end++;
        mw_sort(&blocks->all[first], end - first, sizeof(*blocks->all),
                &(struct mw_scanned_block){0}, starts_before);
    }
}

static struct mw_span *open_span(const struct mw_blocks *blocks, uintptr_t address)
{
    struct mw_span **directory = &blocks->directories[address >> MW_DIRECTORY_BITS];

    if (!*directory)
        *directory = mw_memory_map(sizeof(struct mw_span) << (MW_DIRECTORY_BITS - MW_SPAN_BITS));
    return *directory ? &(*directory)[address % (1UL << MW_DIRECTORY_BITS) >> MW_SPAN_BITS] : NULL;
}

static bool enter_block(const struct mw_blocks *blocks, uint32_t number)
{
    const struct mw_scanned_block *block = &blocks->all[number];
    struct mw_span *span = open_span(blocks, block->start);

    if (span && span->count++ == 0)
        span->first = number;
    for (uintptr_t address = mw_round_up(block->start + 1, MW_SPAN_SIZE);
         span && address < block->start + block->size; address += MW_SPAN_SIZE) {
        span = open_span(blocks, address);
        if (span)
            span->entering = number;
    }
    return span != NULL;
}

bool mw_blocks_gather(struct mw_blocks *blocks)
{
    struct mw_buffer table = {0};

    add_block(0, (struct mw_live_block){0}, &table);
    mw_tally_walk(MW_LOAD(mw_vm.generation) + GENERATIONS_OF_A_COPY, add_block, &table);

    size_t count = table.length / sizeof(struct mw_scanned_block) - 1;
    *blocks = (struct mw_blocks){
        .all = (struct mw_scanned_block *)table.bytes,
        .count = (uint32_t)count,
        .directories =
            mw_memory_map(sizeof(struct mw_span *) << (MW_ADDRESS_BITS - MW_DIRECTORY_BITS)),
    };
    if (table.failed || !blocks->directories || count >= UINT32_MAX)
        return false;
    sort_each_region(blocks);
    for (uint32_t number = 1; number <= blocks->count; number++) {
        if (!enter_block(blocks, number))
            return false;
    }
    return true;
}
