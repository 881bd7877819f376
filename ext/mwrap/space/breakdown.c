#include "space/breakdown.h"

#include <errno.h>
#include <string.h>

#include "base/next.h"
#include "base/procfs.h"
#include "ledger/sampling.h"
#include "space/glibc_mappings.h"
#include "space/rss_pages.h"

struct walk {
    struct mw_breakdown *breakdown;
    struct mw_glibc_mappings glibc;
    struct mw_rss_pages pages;
    struct mw_area area; /* of the current piece, as is `use` */
    enum mw_use use;
};

static void *last_of(const struct mw_buffer *buffer, size_t size)
{
    return buffer->length ? buffer->bytes + buffer->length - size : NULL;
}

static void add_run(struct mw_range range, void *argument)
{
    const struct walk *walk = argument;
    struct mw_run *last = last_of(&walk->breakdown->runs, sizeof(*last));
    struct mw_run run = {range.start, range.end, walk->use};

    if (last && last->end == run.start && last->use == run.use)
        last->end = run.end;
    else
        mw_buffer_add(&walk->breakdown->runs, &run, sizeof(run));
}

static bool is_vast_and_empty(const struct mw_area *area)
{
    enum { EMPTY_BITS = 8 };
    size_t size = area->end - area->start;

    return size >> MW_VAST_BITS && area->usage.resident < size >> EMPTY_BITS;
}

static uint64_t resident_in(struct walk *walk, const struct mw_piece *piece)
{
    const struct mw_area *area = piece->area;
    bool may_have_blocks = piece->use == MW_USE_ALLOCATOR ||
                           (piece->use == MW_USE_UNKNOWN && !is_vast_and_empty(area));

    if (piece->start == area->start && piece->end == area->end && !may_have_blocks)
        return area->usage.resident;
    if (piece->start == area->start && walk->breakdown->is_measured) {
        mw_rss_pages_find(&walk->pages, area);
        if (walk->pages.bytes > area->usage.resident)
            walk->breakdown->total.resident += walk->pages.bytes - area->usage.resident;
    }
    walk->use = piece->use;
    return mw_rss_pages_take(&walk->pages, piece->end, may_have_blocks ? add_run : NULL, walk);
}

/* A library's .bss is an area with no name after the library's own, and counts towards it. */
static void add_file(struct mw_breakdown *breakdown, const char *name, uint64_t resident)
{
    struct mw_file_mapping *last = last_of(&breakdown->files, sizeof(*last));
    struct mw_file_mapping file = {breakdown->paths.length, resident};

    if (last && (name[0] != '/' || strcmp(name, breakdown->paths.bytes + last->path) == 0)) {
        last->resident += resident;
        return;
    }
    mw_buffer_add(&breakdown->paths, name, strlen(name) + 1);
    if (!breakdown->paths.failed)
        mw_buffer_add(&breakdown->files, &file, sizeof(file));
}

static void add_piece(const struct mw_piece *piece, void *argument)
{
    struct walk *walk = argument;
    struct mw_breakdown *breakdown = walk->breakdown;
    uint64_t resident = resident_in(walk, piece);
    struct mw_site_mapping mapping = {piece->site, piece->end - piece->start, resident};

    breakdown->by_use[piece->use] += resident;
    mw_sharing_add(&breakdown->sharing, piece, resident);
    if (piece->use == MW_USE_MAPPED)
        mw_buffer_add(&breakdown->sites, &mapping, sizeof(mapping));
    else if (piece->use == MW_USE_FILE)
        add_file(breakdown, piece->area->name, resident);
}

static void add_area(struct mw_breakdown *breakdown, const struct mw_area *area)
{
    breakdown->total.resident += area->usage.resident;
    breakdown->total.proportional += area->usage.proportional;
    breakdown->total.shared += area->usage.shared;
    breakdown->total.lazily_freed += area->usage.lazily_freed;
    breakdown->total.huge += area->usage.huge;
    breakdown->total.swapped += area->usage.swapped;
    if (mw_range_has((struct mw_range){area->start, area->end}, mw_allocator_range().start))
        breakdown->allocator = mw_allocator_in(area->name);
}

static void refine_piece(const struct mw_piece *piece, void *argument)
{
    struct walk *walk = argument;
    struct mw_piece counted = *piece;

    if (piece->start == piece->area->start) {
        walk->area = *piece->area;
        if (!walk->breakdown->is_measured) {
            mw_rss_pages_estimate(&walk->pages, &walk->area);
            walk->area.usage.resident = walk->pages.bytes;
        }
        add_area(walk->breakdown, &walk->area);
    }
    counted.area = &walk->area;
    mw_glibc_mappings_refine(&walk->glibc, &counted, add_piece, walk);
}

static void walk_space(struct mw_breakdown *breakdown)
{
    struct walk walk = {
        .breakdown = breakdown,
        .glibc = {mw_proc_open("/proc/self/mem")},
        .pages = {mw_proc_open("/proc/self/pagemap")},
    };

    if (breakdown->is_measured)
        mw_sharing_begin(&breakdown->sharing, walk.pages.page_map);
    breakdown->error =
        (breakdown->is_measured ? mw_space_walk_measured : mw_space_walk)(refine_piece, &walk);
    if (walk.pages.runs.failed || breakdown->runs.failed || breakdown->sites.failed ||
        breakdown->files.failed || breakdown->paths.failed)
        breakdown->error = ENOMEM;
    if (breakdown->is_measured)
        mw_sharing_end(&breakdown->sharing);
    mw_buffer_release(&walk.pages.runs);
    mw_proc_close(walk.pages.page_map);
    mw_proc_close(walk.glibc.memory);
}

static bool count_quickly(struct mw_breakdown *breakdown)
{
    enum { TOLERATED_ONE_IN = 100 };

    walk_space(breakdown);

    uint64_t total = mw_proc_rss();
    uint64_t least = MW_MIN(total, breakdown->total.resident);

    breakdown->total.resident = MW_MAX(total, breakdown->total.resident);
    return !breakdown->error && breakdown->total.resident - least <= least / TOLERATED_ONE_IN;
}

void mw_breakdown_take(struct mw_breakdown *breakdown, bool must_measure)
{
    if (!must_measure && count_quickly(breakdown))
        return;
    mw_breakdown_release(breakdown);
    *breakdown = (struct mw_breakdown){.is_measured = true};
    walk_space(breakdown);
}

void mw_breakdown_release(struct mw_breakdown *breakdown)
{
    mw_buffer_release(&breakdown->sites);
    mw_buffer_release(&breakdown->files);
    mw_buffer_release(&breakdown->paths);
    mw_buffer_release(&breakdown->runs);
    mw_buffer_release(&breakdown->sharing.copied);
}

/*
 * The index of the first run that ends above the address. Blocks come region by region, so it is
 * often the same as last time.
 */
static size_t run_from(struct mw_breakdown *breakdown, const struct mw_run *runs, size_t count,
                       uintptr_t address)
{
    size_t low = breakdown->last_run;

    if (low < count && runs[low].start <= address && address < runs[low].end)
        return low;
    for (low = 0; low < count;) {
        size_t middle = low + (count - low) / 2;

        if (runs[middle].end > address)
            count = middle;
        else
            low = middle + 1;
    }
    return breakdown->last_run = low;
}

static size_t overlap(const struct mw_run *run, uintptr_t start, uintptr_t end)
{
    start = MW_MAX(start, run->start);
    end = MW_MIN(end, run->end);
    return start < end ? end - start : 0;
}

uint64_t mw_breakdown_add_block(struct mw_breakdown *breakdown, uintptr_t address, size_t size,
                                bool is_tracked)
{
    const struct mw_run *runs = (const struct mw_run *)breakdown->runs.bytes;
    size_t count = breakdown->runs.length / sizeof(*runs);
    uintptr_t end = address + mw_rounded_size(breakdown->allocator, size);
    uint64_t live = 0;
    uint64_t rounding = 0;

    for (size_t i = run_from(breakdown, runs, count, address); i < count && runs[i].start < end;
         i++) {
        live += overlap(&runs[i], address, address + size);
        rounding += overlap(&runs[i], address + size, end);
        if (runs[i].use == MW_USE_UNKNOWN) {
            size_t found = MW_MIN(overlap(&runs[i], address, end), breakdown->by_use[runs[i].use]);

            breakdown->by_use[MW_USE_UNKNOWN] -= found;
            breakdown->by_use[MW_USE_ALLOCATOR] += found;
        }
    }
    if (mw_sample_interval && size) {
        double weight = (double)mw_weigh(size).bytes / (double)size;

        live = (uint64_t)((double)live * weight);
        rounding = (uint64_t)((double)rounding * weight);
    }
    breakdown->live += live;
    breakdown->quiet += is_tracked ? 0 : live;
    breakdown->rounding += rounding;
    return live;
}
