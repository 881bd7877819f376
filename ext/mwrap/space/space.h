/* The process's address space, cut into pieces that each have one use. Suspend the hooks. */
#pragma once

#include "space/address_space.h"

enum mw_use {
    MW_USE_ALLOCATOR, /* live blocks, and whatever lies between them */
    MW_USE_HEAP_PAGES,
    MW_USE_STACKS,
    MW_USE_CODE,   /* anonymous and executable: a JIT's */
    MW_USE_MAPPED, /* mapped by the program, at `site` */
    MW_USE_FILE,   /* with the parts of it that were written, such as static data */
    MW_USE_LEDGER,
    MW_USE_KERNEL,
    MW_USE_UNKNOWN, /* not seen by the hooks: glibc's thread stacks and large blocks, and .bss */
};

struct mw_piece {
    uintptr_t start;
    uintptr_t end;
    enum mw_use use;
    uint32_t site;
    const struct mw_area *area;
    bool after_guard; /* it begins where inaccessible memory ends, as a stack does */
};

typedef void mw_piece_visitor(const struct mw_piece *piece, void *argument);

/*
 * Visits the pieces in order of address. Returns 0 or an errno. What the visitor itself maps may or
 * may not be visited.
 */
int mw_space_walk(mw_piece_visitor *visit, void *argument);

/* The same, with each area's usage from smaps, which takes time for each resident page. */
int mw_space_walk_measured(mw_piece_visitor *visit, void *argument);
