#include "space/rss_pages.h"

#include <sys/prctl.h>

static void add_run(struct mw_range run, void *argument)
{
    struct mw_rss_pages *pages = argument;

    mw_buffer_add(&pages->runs, &run, sizeof(run));
    pages->bytes += run.end - run.start;
}

static void restart(struct mw_rss_pages *pages)
{
    pages->runs.length = 0;
    pages->next = 0;
    pages->bytes = 0;
}

/*
 * A seccomp filter may kill the caller of mincore, which the usual allow-lists for services leave
 * out.
 */
static void add_resident(struct mw_rss_pages *pages, struct mw_range range)
{
    if (prctl(PR_GET_SECCOMP) > 0)
        mw_each_present_range(pages->page_map, range, add_run, pages);
    else
        mw_each_resident_range(range, add_run, pages);
}

void mw_rss_pages_find(struct mw_rss_pages *pages, const struct mw_area *area)
{
    struct mw_range whole = {area->start, area->end};

    restart(pages);
    if (area->usage.resident >= whole.end - whole.start)
        add_run(whole, pages);
    else if (area->usage.resident)
        add_resident(pages, whole);
    if (pages->bytes <= area->usage.resident)
        return;

    /*
     * mincore is quicker than the page map, but it also counts the zero page, and pages in the swap
     * cache.
     */
    if (pages->page_map >= 0 && !area->shared) {
        restart(pages);
        mw_each_own_range(pages->page_map, whole, area->usage.shared, add_run, pages);
    } else {
        pages->bytes = area->usage.resident;
    }
}

void mw_rss_pages_estimate(struct mw_rss_pages *pages, const struct mw_area *area)
{
    struct mw_range whole = {area->start, area->end};

    restart(pages);
    if (!area->readable || (whole.end - whole.start) >> MW_VAST_BITS)
        return;
    if (area->shared || area->name[0] == '/')
        mw_each_present_range(pages->page_map, whole, add_run, pages);
    else
        add_resident(pages, whole);
}

uint64_t mw_rss_pages_take(struct mw_rss_pages *pages, uintptr_t end, mw_range_visitor *visit,
                           void *argument)
{
    struct mw_range *runs = (struct mw_range *)pages->runs.bytes;
    size_t count = pages->runs.length / sizeof(*runs);
    uint64_t before = pages->bytes;

    while (pages->bytes && pages->next < count && runs[pages->next].start < end) {
        struct mw_range *run = &runs[pages->next];
        size_t size = MW_MIN(MW_MIN(run->end, end) - run->start, pages->bytes);

        if (visit)
            visit((struct mw_range){run->start, run->start + size}, argument);
        pages->bytes -= size;
        run->start += size;
        pages->next += run->start == run->end;
    }
    return before - pages->bytes;
}
