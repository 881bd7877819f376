/* Entering allocations and frees in the tables and the counters. All need the shard's lock. */
#ifndef MW_LEDGER_APPLY_H
#define MW_LEDGER_APPLY_H

#include "ledger/shard.h"

struct mw_block {
    mw_record record;
    size_t size;
};

/* Gets the address and size of a watched block as it goes. It must not use the ledger. */
MW_SHARED void (*mw_on_watched_free)(uintptr_t address, size_t size);

void mw_apply_queue(struct mw_shard *shard);

/* The rest bypass the queue, which must be empty. */

void mw_apply_allocation(struct mw_shard *shard, uintptr_t address, struct mw_block block);

/* Takes a record out, or puts one in, without counting. False if there is none, or no memory. */
bool mw_take_record(struct mw_shard *shard, uintptr_t address, struct mw_block *block);
bool mw_put_record(struct mw_shard *shard, uintptr_t address, struct mw_block block,
                   uint32_t generation);

void mw_count_free(struct mw_shard *shard, struct mw_block block, uint32_t generation);
void mw_count_dropped(struct mw_shard *shard, size_t size);

#endif
