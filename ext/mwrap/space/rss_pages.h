/* The pages of one area that count in its Rss. */
#ifndef MW_SPACE_RSS_PAGES_H
#define MW_SPACE_RSS_PAGES_H

#include "base/buffer.h"
#include "space/page_map.h"
#include "space/space.h"

/* To ask about each page of a terabyte that is merely reserved would take too long. */
enum { MW_VAST_BITS = 34 };

/* Start it zeroed, but for `page_map`, which is /proc/self/pagemap or -1. Release `runs`. */
struct mw_rss_pages {
    int page_map;
    struct mw_buffer runs; /* of struct mw_range */
    size_t next;
    uint64_t bytes;
};

/* For an anonymous area of a measured walk. `bytes` exceeds its Rss only if it has grown since. */
void mw_rss_pages_find(struct mw_rss_pages *pages, const struct mw_area *area);

/*
 * For any area of a plain walk. It is several times quicker than measuring, but takes the zero page
 * for resident, and finds nothing in an area that is inaccessible or vast.
 */
void mw_rss_pages_estimate(struct mw_rss_pages *pages, const struct mw_area *area);

/* Gives out the runs below `end` that have not been given out. `visit` may be NULL. */
uint64_t mw_rss_pages_take(struct mw_rss_pages *pages, uintptr_t end, mw_range_visitor *visit,
                           void *argument);

#endif
