/* The pages of one area that count in its Rss. */
#pragma once

#include "base/buffer.h"
#include "space/page_map.h"
#include "space/space.h"

/*
 * Areas of 2**34 bytes or more are vast: they are mostly just reserved, and checking each page
 * would take too long.
 */
enum { MW_VAST_BITS = 34 };

/* A smaller block may only seem absent, because its page was first used after it was looked at. */
enum { MW_LEAST_ABSENT_BLOCK = 16384 };

/*
 * Initialise it to zero, except for `page_map`, which is /proc/self/pagemap or -1. Release `runs`
 * afterwards.
 */
struct mw_rss_pages {
    int page_map;
    struct mw_buffer runs; /* of struct mw_range */
    size_t next;
    uint64_t bytes;
};

/*
 * For an anonymous area of a measured walk. `bytes` exceeds the area's Rss only if that has grown
 * since it was read.
 */
void mw_rss_pages_find(struct mw_rss_pages *pages, const struct mw_area *area);

/*
 * For any area of a walk without smaps. It is several times quicker, but counts the zero page as
 * resident, and finds nothing in an area that is inaccessible or vast.
 */
void mw_rss_pages_estimate(struct mw_rss_pages *pages, const struct mw_area *area);

/*
 * Visits the remaining runs below `end`, removes them, and returns their size. `visit` may be NULL.
 */
uint64_t mw_rss_pages_take(struct mw_rss_pages *pages, uintptr_t end, mw_range_visitor *visit,
                           void *argument);
