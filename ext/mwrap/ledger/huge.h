/*
 * A realloc of a huge block can take milliseconds, and a walk of the regions would miss the block
 * or count it twice. So huge blocks are listed apart, all at one moment. A block that was smaller
 * then, or is smaller later, can still be missed or counted twice.
 */
#pragma once

#include "base/buffer.h"
#include "ledger/apply.h"

enum { MW_HUGE_BLOCK = 1 << 20 };

struct mw_placed_block {
    uintptr_t address;
    struct mw_block block;
};

/* Under a shard's lock, as the record leaves its table. Keeps it listed, or returns NULL. */
struct mw_move *mw_move_begin(struct mw_placed_block placed);

/* Call the first before the block is recorded again at `destination`, and the second after. */
void mw_move_arrive(struct mw_move *move, uintptr_t destination);
void mw_move_end(struct mw_move *move);

/* Adds a struct mw_placed_block for each. */
void mw_list_huge_blocks(struct mw_buffer *list);
