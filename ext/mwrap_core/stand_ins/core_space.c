/*
 * space/address_space.h and base/procfs.h, over a core. A core does not say which pages were
 * resident, so a page counts as resident, and as written, if it holds anything but zeros.
 */
#include "../file/contents.h"
#include "base/procfs.h"
#include "process.h"
#include "space/rss_pages.h"

static const char *name_of(const struct mc_segment *segment)
{
    if (segment->file)
        return segment->file->path;
    if (mw_range_has(segment->range, mc_core.stack))
        return "[stack]";
    if (mw_range_has(segment->range, mc_core.vdso))
        return "[vdso]";
    return segment->range.start < mc_process.heap.end && segment->range.end > mc_process.heap.start
               ? "[heap]"
               : "";
}

/* gcore marks every segment as readable, so a guard is known by being empty and not writable. */
static bool follows_guard(const struct mc_segment *segment)
{
    const struct mc_segment *before = segment > mc_core.segments ? segment - 1 : NULL;

    return before && before->range.end == segment->range.start && !before->writable &&
           !before->filled_bytes && !before->file;
}

/* What has no data is not readable, and no area with data is vast: the walks pass over those. */
int mw_each_area(bool measured, mw_area_visitor *visit, void *argument)
{
    (void)measured;
    for (const struct mc_segment *one = mc_core.segments; one < mc_segments_end(); one++) {
        uintptr_t data_end = one->range.start + (one->filled_bytes ? one->present : 0);
        struct mw_area area = {.end = one->range.start,
                               .offset = one->file ? one->file->offset : 0,
                               .writable = one->writable,
                               .executable = one->executable,
                               .after_guard = follows_guard(one),
                               .name = name_of(one)};

        for (; area.end < one->range.end; area.after_guard = false) {
            area.start = area.end;
            area.readable = area.start < data_end;
            area.end = area.readable ? MW_MIN(data_end, area.start + (1UL << (MW_VAST_BITS - 1)))
                                     : one->range.end;
            visit(&area, argument);
        }
    }
    return 0;
}

uintptr_t mw_break_start(void)
{
    return mc_process.heap.start;
}

bool mw_test_pages(struct mw_page_query *query, uintptr_t first_page, size_t pages,
                   unsigned char *counts)
{
    bool is_known = query->test != MW_PAGE_IN_SWAP && query->test != MW_PAGE_GUARDED;
    const struct mc_segment *segment = mc_segment_from(first_page * mc_core.page_size);

    for (size_t i = 0; i < pages; i++) {
        uintptr_t address = (first_page + i) * mc_core.page_size;

        segment += segment < mc_segments_end() && address >= segment->range.end;
        counts[i] = is_known && segment < mc_segments_end() && mc_page_is_filled(segment, address);
    }
    return true;
}

bool mw_count_resident(uintptr_t start, size_t *size)
{
    uintptr_t end = start + *size;

    *size = 0;
    for (const struct mc_segment *one = mc_segment_from(start);
         one < mc_segments_end() && one->range.start < end; one++) {
        for (uintptr_t page = MW_MAX(start, one->range.start);
             page < MW_MIN(end, one->range.start + one->present); page += mc_core.page_size)
            *size += mc_page_is_filled(one, page) ? mc_core.page_size : 0;
    }
    return true;
}

uint64_t mw_proc_rss(void)
{
    uint64_t bytes = 0;

    for (const struct mc_segment *one = mc_core.segments; one < mc_segments_end(); one++)
        bytes += one->filled_bytes;
    return bytes;
}

bool mw_peek(int memory, uintptr_t address, void *bytes, size_t size)
{
    (void)memory;
    return mc_read(address, bytes, size);
}

/* The core stands for every file of /proc/self. */
int mw_proc_open(const char *path)
{
    (void)path;
    return mc_core.descriptor;
}

void mw_proc_close(int fd)
{
    (void)fd;
}
