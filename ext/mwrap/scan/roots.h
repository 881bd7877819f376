/*
 * The roots: all memory that a program can reach without a heap pointer, which is all but the
 * allocator's and mwrap's.
 */
#pragma once

#include "copy/freeze.h"
#include "scan/marker.h"

struct mw_roots {
    const struct mw_frozen_thread *threads;
    size_t thread_count;
    /* If the caller is a thread of the program, its registers are on its stack above this. */
    uintptr_t stack_floor;
    size_t heap_page_size;
};

/* Returns 0 or an errno. */
int mw_mark_roots(struct mw_marker *marker, const struct mw_roots *roots);
