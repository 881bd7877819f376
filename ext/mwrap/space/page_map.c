#include "space/page_map.h"

#include <sys/prctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static void each_run(struct mw_page_query query, struct mw_range range, mw_range_visitor *visit,
                     void *argument)
{
    size_t page_size = (size_t)getpagesize();
    uintptr_t run_start = range.start;

    for (uintptr_t page = range.start / page_size; page * page_size < range.end;) {
        unsigned char counts[MW_PAGES_AT_ONCE];
        size_t pages = MW_MIN((range.end - 1) / page_size + 1 - page, MW_PAGES_AT_ONCE);

        if (!mw_test_pages(&query, page, pages, counts))
            break;
        for (size_t i = 0; i < pages; i++, page++) {
            if (counts[i] & 1)
                continue;
            if (run_start < page * page_size)
                visit((struct mw_range){run_start, page * page_size}, argument);
            run_start = (page + 1) * page_size;
        }
    }
    if (run_start < range.end)
        visit((struct mw_range){run_start, range.end}, argument);
}

void mw_each_resident_range(struct mw_range range, mw_range_visitor *visit, void *argument)
{
    each_run((struct mw_page_query){MW_PAGE_RESIDENT}, range, visit, argument);
}

/*
 * Whether mincore can stand in for the page map. With no swap, every written page is resident; but
 * a seccomp filter may kill the caller of mincore.
 */
static bool mincore_shows_writes(void)
{
    struct sysinfo system;

    return prctl(PR_GET_SECCOMP) <= 0 && sysinfo(&system) == 0 && system.totalswap == 0;
}

/* A process that has changed its user may not open its own page map. */
void mw_each_written_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                           void *argument)
{
    bool uses_mincore = page_map < 0 && mincore_shows_writes();

    each_run((struct mw_page_query){uses_mincore ? MW_PAGE_RESIDENT : MW_PAGE_WRITTEN, page_map},
             range, visit, argument);
}

void mw_each_present_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                           void *argument)
{
    each_run((struct mw_page_query){MW_PAGE_MAPPED_IN, page_map}, range, visit, argument);
}

void mw_each_unshared_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                            void *argument)
{
    each_run((struct mw_page_query){MW_PAGE_UNSHARED, page_map}, range, visit, argument);
}

void mw_each_swapped_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                           void *argument)
{
    each_run((struct mw_page_query){MW_PAGE_IN_SWAP, page_map}, range, visit, argument);
}

void mw_each_own_range(int page_map, struct mw_range range, uint64_t shared_bytes,
                       mw_range_visitor *visit, void *argument)
{
    struct mw_page_query query = {MW_PAGE_IN_RSS, page_map, shared_bytes / (size_t)getpagesize()};

    each_run(query, range, visit, argument);
}

uintptr_t mw_find_guard_edge(int page_map, struct mw_range range, bool wants_guard)
{
    size_t page_size = (size_t)getpagesize();

    for (uintptr_t page = range.start / page_size; page * page_size < range.end;) {
        unsigned char counts[MW_PAGES_AT_ONCE];
        size_t pages = MW_MIN((range.end - 1) / page_size + 1 - page, MW_PAGES_AT_ONCE);

        if (!mw_test_pages(&(struct mw_page_query){MW_PAGE_GUARDED, page_map}, page, pages, counts))
            return wants_guard ? range.end : page * page_size;
        for (size_t i = 0; i < pages; i++, page++) {
            if (counts[i] == wants_guard)
                return page * page_size;
        }
    }
    return range.end;
}
