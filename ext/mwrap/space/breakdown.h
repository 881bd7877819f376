/*
 * Divides the resident memory by use. The total is the kernel's, and each part is counted
 * separately, so any remainder is unexplained. Suspend the hooks.
 */
#pragma once

#include "base/buffer.h"
#include "space/sharing.h"
#include "space/size_classes.h"
#include "space/space.h"

struct mw_site_mapping {
    uint32_t site;
    uint64_t size;
    uint64_t resident;
};

/* Adjacent areas of one file. */
struct mw_file_mapping {
    size_t path; /* an offset in `paths` */
    uint64_t resident;
};

/* A run of resident pages that belong to the allocator, or have no known use. */
struct mw_run {
    uintptr_t start;
    uintptr_t end;
    enum mw_use use;
};

/* All figures are resident bytes. */
struct mw_breakdown {
    int error;        /* an errno, or 0 */
    bool is_measured; /* if not, `total` has only `resident` */
    enum mw_allocator allocator;
    struct mw_usage total;
    uint64_t by_use[MW_USE_UNKNOWN + 1];
    uint64_t live;             /* the part of the allocator's pages that live blocks take */
    uint64_t quiet;            /* the part of `live` that is not tracked */
    uint64_t rounding;         /* headers and size-class padding, in addition to `live` */
    struct mw_sharing sharing; /* only if it is measured */
    struct mw_buffer sites;
    struct mw_buffer files;
    struct mw_buffer paths;
    struct mw_buffer runs; /* where blocks may lie */
    size_t last_run;
};

/*
 * Fills a zeroed breakdown with everything that does not depend on the live blocks. Unless
 * `must_measure`, it first tries a quicker count without smaps, and keeps that if it agrees with
 * the kernel's total.
 */
void mw_breakdown_take(struct mw_breakdown *breakdown, bool must_measure);

/*
 * Call for each live block, after mw_breakdown_take. It takes no lock and allocates nothing.
 * Returns the resident bytes that the block stands for.
 */
uint64_t mw_breakdown_add_block(struct mw_breakdown *breakdown, uintptr_t address, size_t size,
                                bool is_tracked);

void mw_breakdown_release(struct mw_breakdown *breakdown);
