/* Finds which pages are in memory, without touching them. */
#pragma once

#include "space/address_space.h"

typedef void mw_range_visitor(struct mw_range range, void *argument);

/* Runs of pages that mincore(2) finds. For a shared mapping, another process may have used them. */
void mw_each_resident_range(struct mw_range range, mw_range_visitor *visit, void *argument);

/*
 * Runs of private pages that the process has written, in memory or in swap. `page_map` is
 * /proc/self/pagemap; if it cannot be read, every page counts.
 */
void mw_each_written_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                           void *argument);

/* Runs of pages that this process has mapped in. For a file, mincore would find its whole cache. */
void mw_each_present_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                           void *argument);

/* Runs of pages that no other process has mapped in. */
void mw_each_unshared_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                            void *argument);
void mw_each_swapped_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                           void *argument);

/*
 * Runs of private pages that count in the RSS. The kernel's zero page does not, but it looks like a
 * page shared with a fork, so only the first `shared_bytes` of shared pages are taken.
 */
void mw_each_own_range(int page_map, struct mw_range range, uint64_t shared_bytes,
                       mw_range_visitor *visit, void *argument);

/*
 * The first page of the range that is a guard made by madvise, or the first that is not; else its
 * end. Linux shows such guards from 6.15. A page that cannot be looked up is no guard.
 */
uintptr_t mw_find_guard_edge(int page_map, struct mw_range range, bool wants_guard);
