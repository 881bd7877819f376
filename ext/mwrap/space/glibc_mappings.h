/*
 * Recognises what glibc maps without calling mmap through its symbol: threads' stacks, large
 * blocks and zeroed static data. Each is known by a mark that it carries. The rest stays unknown.
 */
#ifndef MW_SPACE_GLIBC_MAPPINGS_H
#define MW_SPACE_GLIBC_MAPPINGS_H

#include "space/space.h"

/* Start it zeroed, but for `memory`, which is for mw_peek. */
struct mw_glibc_mappings {
    int memory;
    uintptr_t object_start; /* where the start of a file was last mapped */
    uintptr_t object_end;   /* 0 until it is needed */
};

/* Takes every piece of a walk, and passes it on: in parts, if it is unknown and they are not. */
void mw_glibc_mappings_refine(struct mw_glibc_mappings *glibc, const struct mw_piece *piece,
                              mw_piece_visitor *visit, void *argument);

#endif
