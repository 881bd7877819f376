/*
 * Who mapped each range of anonymous memory. The kernel merges neighbouring mappings, so its own
 * list cannot say. May be used inside malloc and mmap, under any other ledger lock, and keeps
 * errno. A call from a signal handler that interrupted another one does nothing.
 */
#ifndef MW_BASE_MAPPINGS_H
#define MW_BASE_MAPPINGS_H

#include "base/base.h"

/* An owner is a site (MW_SITE_NONE if it is not tracked), or one of these. */
enum {
    MW_OWNER_ALLOCATOR = 1 << 24,
    MW_OWNER_LEDGER,
    MW_OWNER_HEAP_PAGES,
    MW_OWNER_STACKS,
    MW_OWNER_UNKNOWN,
};

enum { MW_MAX_MAPPINGS = 1000000 };

struct mw_mapping {
    uintptr_t start;
    uintptr_t end;
    uint32_t owner;
};

/* After the real call. It replaces what the range had. Sizes are rounded up to pages. */
void mw_mapping_add(uintptr_t start, size_t size, uint32_t owner);

/* Before the real call, as for a block. Returns the owner that `start` had. */
uint32_t mw_mapping_remove(uintptr_t start, size_t size);

/* The run of one owner that begins at this address. Between mappings it is MW_OWNER_UNKNOWN's. */
struct mw_mapping mw_mapping_at(uintptr_t address);

/* False once a mapping could not be recorded. */
bool mw_mappings_are_complete(void);

/* For the debug build. */
bool mw_mappings_are_sorted(void);

#endif
