/*
 * Applies allocations and frees to the tables and the counters. Every function needs the shard's
 * lock.
 */
#pragma once

#include "ledger/shard.h"

struct mw_block {
    mw_record record;
    size_t size;
};

/* Called as a block with MW_WATCH_CODE is freed. It must not use the ledger. */
MW_SHARED void (*mw_on_watched_free)(uintptr_t address, size_t size);

void mw_apply_queue(struct mw_shard *shard);

/* The functions below bypass the queue, which must be empty. */

void mw_apply_allocation(struct mw_shard *shard, uintptr_t address, struct mw_block block);

/*
 * These remove or add a record without counting it. They return false if there is no record, or no
 * memory.
 */
bool mw_take_record(struct mw_shard *shard, uintptr_t address, struct mw_block *block);
bool mw_put_record(struct mw_shard *shard, uintptr_t address, struct mw_block block,
                   uint32_t generation);

void mw_count_free(struct mw_shard *shard, struct mw_block block, uint32_t generation);
void mw_count_dropped(struct mw_shard *shard, size_t size);
