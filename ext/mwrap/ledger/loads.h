/*
 * A sample of the live blocks that were made while files were loading. A load is a node of
 * stacks.h. Suspend the hooks. The lock in here may be taken under a shard's.
 */
#pragma once

#include "base/base.h"

/* The load of the tables that many files fill. */
enum { MW_SHARED_LOAD = 0 };

/* After the ledger has the block. `bytes` is what it stands for. */
void mw_load_add_block(uintptr_t address, size_t size, uint32_t load, uint64_t bytes);
void mw_load_release_block(uintptr_t address);
void mw_loads_forget(void);

/* The visitor may allocate only private memory. */
void mw_loads_each_block(void (*visit)(uint32_t load, uint64_t bytes, void *argument),
                         void *argument);
