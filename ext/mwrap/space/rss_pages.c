#include "space/rss_pages.h"

#include <sys/prctl.h>

static void add_run(struct mw_range run, void *argument)
{
    struct mw_presence *presence = argument;

    mw_buffer_add(&presence->runs, &run, sizeof(run));
    presence->bytes += run.end - run.start;
}

static void restart(struct mw_presence *presence)
{
    presence->runs.length = 0;
    presence->next = 0;
    presence->bytes = 0;
}

/* A seccomp filter may kill for mincore, which lists of a service's usual calls leave out. */
static void add_resident(struct mw_presence *presence, struct mw_range range)
{
    if (prctl(PR_GET_SECCOMP) > 0)
        mw_each_present_range(presence->page_map, range, add_run, presence);
    else
        mw_each_resident_range(range, add_run, presence);
}

void mw_presence_find(struct mw_presence *presence, const struct mw_area *area)
{
    struct mw_range whole = {area->start, area->end};

    restart(presence);
    if (area->usage.resident >= whole.end - whole.start)
        add_run(whole, presence);
    else if (area->usage.resident)
        add_resident(presence, whole);
    if (presence->bytes <= area->usage.resident)
        return;

    /* mincore is the quicker, but it also finds the zero page, and pages in the swap cache. */
    if (presence->page_map >= 0 && !area->shared) {
        restart(presence);
        mw_each_own_range(presence->page_map, whole, area->usage.shared, add_run, presence);
    } else {
        presence->bytes = area->usage.resident;
    }
}

void mw_presence_guess(struct mw_presence *presence, const struct mw_area *area)
{
    struct mw_range whole = {area->start, area->end};

    restart(presence);
    if (!area->readable || (whole.end - whole.start) >> MW_VAST_BITS)
        return;
    if (area->shared || area->name[0] == '/')
        mw_each_present_range(presence->page_map, whole, add_run, presence);
    else
        add_resident(presence, whole);
}

uint64_t mw_presence_take(struct mw_presence *presence, uintptr_t end, mw_range_visitor *visit,
                          void *argument)
{
    struct mw_range *runs = (struct mw_range *)presence->runs.bytes;
    size_t count = presence->runs.length / sizeof(*runs);
    uint64_t before = presence->bytes;

    while (presence->bytes && presence->next < count && runs[presence->next].start < end) {
        struct mw_range *run = &runs[presence->next];
        size_t size = MW_MIN(MW_MIN(run->end, end) - run->start, presence->bytes);

        if (visit)
            visit((struct mw_range){run->start, run->start + size}, argument);
        presence->bytes -= size;
        run->start += size;
        presence->next += run->start == run->end;
    }
    return before - presence->bytes;
}
