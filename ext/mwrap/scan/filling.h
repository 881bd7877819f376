/*
 * A large buffer or table keeps its size between two doublings, and only its written pages grow.
 * This tells which blocks have filled while `mwrap diagnose` watched. Suspend the hooks.
 */
#pragma once

#include "scan/blocks.h"

/* Notes how much of each large block is written. For one thread at a time. */
void mw_filling_start(void);

/* The bytes of an older block that were first written since then. */
uint64_t mw_filled_bytes(int page_map, const struct mw_scanned_block *block);

uint64_t mw_written_bytes(int page_map, uintptr_t start, size_t size);
