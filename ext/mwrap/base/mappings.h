/*
 * Records who mapped each range of anonymous memory. /proc/self/maps cannot tell, because the
 * kernel merges neighbouring mappings. May be used inside malloc and mmap, under any other lock of
 * mwrap's, and keeps errno. A call from a signal handler that interrupted another call does
 * nothing.
 */
#pragma once

#include "base/base.h"

/* An owner is a site (MW_SITE_NONE if it is not tracked), or one of these. */
enum {
    MW_OWNER_ALLOCATOR = 1 << 24,
    MW_OWNER_LEDGER,
    MW_OWNER_HEAP_PAGES,
    MW_OWNER_STACKS,
    MW_OWNER_UNKNOWN,
};

enum { MW_MAX_MAPPINGS = 1000000, MW_MAPPING_LEVELS = 8 };

struct mw_mapping {
    uintptr_t start;
    uintptr_t end;
    uint32_t owner;
};

/*
 * Call after the real mmap. It replaces any owner that the range had. Sizes are rounded up to
 * pages.
 */
void mw_mapping_add(uintptr_t start, size_t size, uint32_t owner);

/*
 * Call before the real munmap, or another thread could map the range first. Returns the owner that
 * `start` had.
 */
uint32_t mw_mapping_remove(uintptr_t start, size_t size);

/* The longest range from this address that has a single owner. Gaps have MW_OWNER_UNKNOWN. */
struct mw_mapping mw_mapping_at(uintptr_t address);

/* False once a mapping could not be recorded. */
bool mw_mappings_are_complete(void);

/* For the debug build. */
bool mw_mappings_are_sorted(void);

struct mw_mapping_node {
    struct mw_mapping mapping;
    struct mw_mapping_node *next[MW_MAPPING_LEVELS];
};

/* These are shared only so that snapshot/anchor.h can list them. */
MW_SHARED struct mw_mapping_node mw_mapping_head;
MW_SHARED _Atomic bool mw_mapping_was_dropped;
