/*
 * Finds the block around a pointer, in a copy of the process. When the ledger is sampled or began
 * late, it asks the allocator about the rest, so that pointers can be followed through them.
 */
#pragma once

#include "base/buffer.h"
#include "scan/blocks.h"

struct mw_extent {
    uintptr_t start; /* 0 for none */
    size_t size;
    struct mw_scanned_block *block; /* NULL if the ledger does not have it */
};

struct mw_extents {
    struct mw_blocks blocks;
    struct mw_buffer heaps; /* of struct mw_range, in order. Empty if the ledger has every block. */
};

/* False when there is no memory. */
bool mw_extents_init(struct mw_extents *extents);

/* Call it inside mw_despite_faults. */
struct mw_extent mw_extent_at(const struct mw_extents *extents, uintptr_t address);

/* Between these two, a fault or an abort inside mw_despite_faults only ends that work. */
void mw_catch_faults(void);
void mw_stop_catching_faults(void);
void mw_despite_faults(void (*work)(void *argument), void *argument);
