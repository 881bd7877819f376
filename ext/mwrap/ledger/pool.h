/*
 * Memory for the block tables, in whole cache lines, from slabs that go back to the kernel when
 * they empty. May be called inside malloc and under a shard's lock.
 */
#pragma once

#include "base/base.h"

enum { MW_LINE_SIZE = 64, MW_POOL_MAX_LINES = 2048 };

/* The smallest size that the pool hands out and that holds this many lines. */
unsigned mw_pool_round(unsigned lines);

/* Zeroed memory or NULL. `lines` comes from mw_pool_round. */
void *mw_pool_take(unsigned lines);
void mw_pool_give_back(void *piece, unsigned lines);

/* Whether taking another piece in place of this one would help a sparse slab to empty. */
bool mw_pool_should_move(const void *piece, unsigned lines);

size_t mw_pool_bytes_resident(void);
