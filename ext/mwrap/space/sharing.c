#include "space/sharing.h"

#include <stdio.h>
#include <unistd.h>

#include "base/procfs.h"
#include "base/settings.h"
#include "space/rss_pages.h"

struct count {
    struct mw_sharing *sharing;
    struct mw_sharing_figures figures;
    bool may_be_copied;
};

void mw_sharing_begin(struct mw_sharing *sharing, int page_map)
{
    char path[48];

    snprintf(path, sizeof(path), "/proc/%ld/pagemap", (long)mw_settings.forked_from);
    sharing->is_known = page_map >= 0;
    sharing->page_map = page_map;
    sharing->has_parent = mw_settings.forked_from && mw_settings.forked_from == getppid();
    sharing->parents_page_map = sharing->has_parent ? mw_proc_open(path) : -1;
    sharing->has_parent = sharing->parents_page_map >= 0;
}

void mw_sharing_end(struct mw_sharing *sharing)
{
    mw_proc_close(sharing->parents_page_map);
}

static void add_copied(struct mw_range range, void *argument)
{
    struct count *count = argument;

    count->figures.copied += range.end - range.start;
    mw_buffer_add(&count->sharing->copied, &range, sizeof(range));
}

static void add_unshared(struct mw_range range, void *argument)
{
    struct count *count = argument;

    count->figures.unshared += range.end - range.start;
    if (count->may_be_copied)
        mw_each_present_range(count->sharing->parents_page_map, range, add_copied, count);
}

static void add_swapped(struct mw_range range, void *count)
{
    ((struct count *)count)->figures.swapped += range.end - range.start;
}

void mw_sharing_add(struct mw_sharing *sharing, const struct mw_piece *piece, uint64_t resident)
{
    const struct mw_area *area = piece->area;
    struct mw_range range = {piece->start, piece->end};
    struct count count = {sharing, .may_be_copied = sharing->has_parent && !area->shared};
    struct mw_sharing_figures *sums = &sharing->by_use[piece->use];

    if (!sharing->is_known)
        return;
    if ((range.end - range.start) >> MW_VAST_BITS) {
        count.figures = (struct mw_sharing_figures){resident - MW_MIN(resident, area->usage.shared),
                                                    0, area->usage.swapped};
    } else {
        if (!area->usage.shared && !count.may_be_copied)
            count.figures.unshared = resident;
        else if (resident)
            mw_each_unshared_range(sharing->page_map, range, add_unshared, &count);
        if (area->usage.swapped)
            mw_each_swapped_range(sharing->page_map, range, add_swapped, &count);
    }
    sums->unshared += MW_MIN(count.figures.unshared, resident);
    sums->copied += MW_MIN(count.figures.copied, resident);
    sums->swapped += count.figures.swapped;
}

uint64_t mw_sharing_copied(const struct mw_sharing *sharing, uintptr_t address, size_t size,
                           uint32_t generation)
{
    const struct mw_range *runs = (const struct mw_range *)sharing->copied.bytes;
    size_t count = sharing->copied.length / sizeof(*runs);
    uint64_t copied = 0;

    if ((int32_t)(generation - mw_settings.forked_at) > 0)
        return 0;
    for (size_t at = mw_range_search(runs, count, address);
         at < count && runs[at].start < address + size; at++)
        copied += MW_MIN(runs[at].end, address + size) - MW_MAX(runs[at].start, address);
    return copied;
}
