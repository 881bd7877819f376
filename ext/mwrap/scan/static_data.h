/* The static data of libraries, and the blocks near Ruby's. It is for a copy of the process. */
#pragma once

#include "scan/extents.h"
#include "space/page_map.h"

/* That of Ruby, or else that of every other library but mwrap and the allocator. */
void mw_each_static_range(bool is_rubys, mw_range_visitor *visit, void *argument);

bool mw_is_in_rubys_data(uintptr_t word);

/* Returns whether to follow the block's own pointers. */
typedef bool mw_extent_visitor(struct mw_extent extent, void *argument);

/*
 * Visits once each block whose start is at most `steps` pointers from Ruby's static data. Call it
 * while faults are caught. False when there is no memory.
 */
bool mw_each_block_near_ruby(const struct mw_extents *extents, unsigned steps,
                             mw_extent_visitor *visit, void *argument);
