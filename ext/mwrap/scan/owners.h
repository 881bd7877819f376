/*
 * Charges each block to the Ruby object that keeps it. First each object takes its nearest blocks,
 * until they make up the size that it reports. Then each other block goes to whatever is fewest
 * pointers away: an extension's object, or a library's static data. Pointers to a block's start are
 * followed before those into its middle, because fewer of them are stale.
 *
 * It is for the copy that writes a heap dump, after its GC, and frees nothing. Suspend the hooks.
 */
#pragma once

#include "scan/blocks.h"

struct mw_owner_visitors {
    /* For each block of the ledger. The object is 0 if C code alone holds it, or nothing does. */
    void (*block)(const struct mw_scanned_block *block, uintptr_t object, void *argument);
    /* In place of `block`, for a thread's VM stack. */
    void (*stack)(const struct mw_scanned_block *block, uintptr_t thread, void *argument);
    /* In place of `block`, for a part of one of Ruby's global tables. */
    void (*table)(const struct mw_scanned_block *block, void *argument);
    /* For each object. `native` is what it keeps beyond the size that it reports to Ruby. */
    void (*object)(uintptr_t object, uint64_t native, void *argument);
    void *argument;
};

/* `page_map` is /proc/self/pagemap, or -1. False when there is no memory. */
bool mw_find_owners(struct mw_owner_visitors visitors, int page_map);
