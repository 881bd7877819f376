/*
 * Recognises what glibc maps without going through the mmap hook: thread stacks, large blocks and
 * libraries' .bss. Each is recognised by its contents. The rest stays unknown.
 */
#pragma once

#include "space/space.h"

/* Initialise it to zero, except for `memory`, which is for mw_peek. */
struct mw_glibc_mappings {
    int memory;
    uintptr_t object_start; /* where the start of a file was last mapped */
    uintptr_t object_end;   /* 0 until it is needed */
};

/*
 * Call for every piece of a walk. It passes the piece on to `visit`, split into the parts that it
 * recognises.
 */
void mw_glibc_mappings_refine(struct mw_glibc_mappings *glibc, const struct mw_piece *piece,
                              mw_piece_visitor *visit, void *argument);
