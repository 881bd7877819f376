/* The kernel's list of the process's mappings. */
#pragma once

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

typedef void mw_area_visitor(const struct mw_area *area, void *argument);

/* Reads the whole list, and then visits it in order of address. Returns 0 or an errno. */
int mw_each_area(bool measured, mw_area_visitor *visit, void *argument);
