/*
 * How the marker and the breakdown read an address space: its areas, its pages and its bytes, with
 * mw_peek for bytes that may not be there. areas.c and own_space.c read this process, and
 * ext/mwrap_core links the same callers to a core file instead.
 */
#pragma once

#include <string.h>

#include "base/base.h"

/* In bytes, from /proc/self/smaps. */
struct mw_usage {
    uint64_t resident;
    uint64_t proportional; /* each page divided by the processes that have it */
    uint64_t shared;
    uint64_t lazily_freed; /* resident until the kernel wants it */
    uint64_t huge;
    uint64_t swapped;
};

/* One line of /proc/self/maps. */
struct mw_area {
    uintptr_t start;
    uintptr_t end;
    uint64_t offset;
    bool readable;
    bool writable;
    bool executable;
    bool shared;
    bool after_guard;      /* it begins where an inaccessible area ends */
    const char *name;      /* empty for none */
    struct mw_usage usage; /* zero unless it was measured */
};

/* The kernel gives a file's name to anonymous memory that is shared, or made of huge pages. */
static inline bool mw_is_anonymous_file(const char *name)
{
    return strstr(name, "/dev/zero") == name || strstr(name, "/anon_hugepage") == name;
}

typedef void mw_area_visitor(const struct mw_area *area, void *argument);

/* Reads the whole list, and then visits it in order of address. Returns 0 or an errno. */
int mw_each_area(bool measured, mw_area_visitor *visit, void *argument);

/* Where the brk heap starts. */
uintptr_t mw_break_start(void);

/* The first is for mincore, and the others are for the page map. */
enum mw_page_test {
    MW_PAGE_RESIDENT,
    MW_PAGE_WRITTEN,
    MW_PAGE_MAPPED_IN,
    MW_PAGE_IN_RSS,
    MW_PAGE_UNSHARED,
    MW_PAGE_IN_SWAP,
    MW_PAGE_GUARDED,
};

struct mw_page_query {
    enum mw_page_test test;
    int page_map;
    uint64_t shared_pages; /* for MW_PAGE_IN_RSS: how many more shared pages may count */
};

enum { MW_PAGES_AT_ONCE = 512, MW_LARGEST_VIEW = 64 * 1024 };

/* Sets the lowest bit of `counts` for each page that passes. Returns false if it cannot tell. */
bool mw_test_pages(struct mw_page_query *query, uintptr_t first_page, size_t pages,
                   unsigned char *counts);

/*
 * Replaces the size of a range with its resident bytes, or returns false. It needs little stack and
 * keeps errno, so a hook may call it.
 */
bool mw_count_resident(uintptr_t start, size_t *size);

/*
 * Up to MW_LARGEST_VIEW bytes, until the next call. Those that cannot be read are zero, so in a
 * process it is only for the scan's copy, which survives faults.
 */
const void *mw_view(uintptr_t address, size_t size);
