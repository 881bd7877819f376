/*
 * Reads the ledger. Each call holds its locks only briefly. As with ledger.h, a thread that is
 * already inside the ledger must not call these.
 */
#pragma once

#include "base/base.h"

/* One site at one instant. A reset zeroes all but the live figures. */
struct mw_tally {
    uint64_t total;
    uint64_t allocations;
    uint64_t frees;
    uint64_t age_total;
    uint64_t max_age;
    uint64_t live_bytes;
    uint64_t live_blocks;
    bool ever_allocated;
    uint64_t peak_bytes;
    uint64_t temporary;
};

struct mw_totals {
    uint64_t allocated;
    uint64_t freed;
};

struct mw_live_block {
    size_t size;
    uint32_t generation;
    bool is_placeholder; /* see MW_PLACEHOLDER_GENERATION */
    uintptr_t address;
};

/* The blocks that the ledger had no memory to record. A reset does not change them. */
struct mw_dropped {
    uint64_t bytes;
    uint64_t blocks;
};

struct mw_dropped mw_tally_dropped(void);

/* A place, with all its details. For a detail it is all zero, so that nothing counts twice. */
struct mw_tally mw_tally_site(uint32_t site);

/* The sites from `first`, each by itself: a place does not include its details. */
void mw_tally_each_site(uint32_t first, uint32_t count, struct mw_tally *tallies);

struct mw_totals mw_tally_totals(void);
void mw_tally_reset(void);

/* The bytes of all live blocks, with any that were dropped. It visits no site, so it is quick. */
uint64_t mw_tally_live_bytes(void);

/*
 * mw_tally_walk calls the visitor for every live block, region by region. It may hold a shard's
 * lock, so the visitor may allocate only private memory. An untracked block has MW_SITE_NONE.
 */
typedef void mw_block_visitor(uint32_t site, struct mw_live_block block, void *argument);
void mw_tally_walk(uint32_t generation_now, mw_block_visitor *visit, void *argument);

/* The same, for sums that a realloc on another thread must not upset. See huge.h. */
void mw_tally_walk_huge_first(uint32_t generation_now, mw_block_visitor *visit, void *argument);

/* Copies out up to `room` of a place's live blocks, and returns how many it has. */
size_t mw_tally_live_blocks(uint32_t site, uint32_t generation_now, struct mw_live_block *blocks,
                            size_t room);

/* What is live in the whole process, and how many places ever allocated. */
struct mw_live_sum {
    uint64_t bytes;
    uint64_t blocks;
    uint64_t places;
};

struct mw_live_sum mw_tally_live(void);
