/*
 * A realloc of a huge block can take milliseconds, and a walk of the regions would miss the block
 * or count it twice. So huge blocks are listed apart, all at one moment.
 */
#pragma once

#include "base/buffer.h"
#include "ledger/apply.h"

enum { MW_HUGE_BLOCK = 1 << 20 };

struct mw_placed_block {
    uintptr_t address;
    struct mw_block block;
};

/* Keeps a block on the list while its record is out of its table. Both need a shard's lock. */
struct mw_move *mw_move_begin(struct mw_placed_block placed); /* NULL if it is not kept */
void mw_move_end(struct mw_move *move);

/* Adds a struct mw_placed_block for each. */
void mw_list_huge_blocks(struct mw_buffer *list);
