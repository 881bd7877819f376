/*
 * The roots: all memory that a program can reach without a heap pointer, which is all but the
 * allocator's and mwrap's.
 */
#pragma once

#include "copy/freeze.h"
#include "scan/marker.h"

/*
 * The calling thread's registers must be on its stack, above `stack_floor`. Returns 0 or an errno.
 */
int mw_mark_roots(struct mw_marker *marker, const struct mw_freeze *freeze, uintptr_t stack_floor);
