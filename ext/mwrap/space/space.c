#include "space/space.h"

#include <string.h>
#include <unistd.h>

#include "base/mappings.h"
#include "base/next.h"
#include "base/procfs.h"
#include "space/glibc_layout.h"
#include "space/page_map.h"
#include "space/rss_pages.h"

struct walk {
    mw_piece_visitor *visit;
    void *argument;
    struct mw_area area;
    uintptr_t break_start;
    int memory; /* for mw_peek */
    int page_map;
};

static void emit(const struct walk *walk, uintptr_t start, uintptr_t end, enum mw_use use,
                 uint32_t site)
{
    bool after_guard = walk->area.after_guard && start == walk->area.start;

    if (start < end)
        walk->visit(&(struct mw_piece){start, end, use, site, &walk->area, after_guard},
                    walk->argument);
}

/*
 * A new glibc makes a stack's guard with madvise, inside the mapping, so neighbouring stacks are
 * one area. If the range begins with such a guard, this cuts it at each, and returns true.
 */
static bool emit_guarded(const struct walk *walk, uintptr_t start, uintptr_t end)
{
    if (!walk->area.writable || walk->area.shared || (end - start) >> MW_VAST_BITS ||
        mw_find_guard_edge(walk->page_map, (struct mw_range){start, start + 1}, true) != start)
        return false;
    while (start < end) {
        uintptr_t bottom = mw_find_guard_edge(walk->page_map, (struct mw_range){start, end}, false);
        uintptr_t top = mw_find_guard_edge(walk->page_map,
                                           (struct mw_range){bottom + getpagesize(), end}, true);

        emit(walk, start, bottom, MW_USE_STACKS, 0);
        if (bottom < top)
            walk->visit(
                &(struct mw_piece){bottom, top, MW_USE_UNKNOWN, 0, &walk->area, bottom > start},
                walk->argument);
        start = top;
    }
    return true;
}

/* The writable size of the glibc heap at this aligned address, or 0 if there is none. */
static size_t glibc_heap_at(const struct walk *walk, uintptr_t address)
{
    struct mw_glibc_heap heap;

    if (!mw_peek(walk->memory, address, &heap, sizeof(heap)))
        return address == walk->area.start ? MW_GLIBC_HEAP : 0;
    return mw_glibc_heap_fits(&heap, MW_GLIBC_HEAP) ? heap.writable : 0;
}

static void emit_unknown(const struct walk *walk, uintptr_t start, uintptr_t end)
{
    enum { MOST_MISSES = 16 };
    bool may_have_heaps = walk->area.writable && !walk->area.shared && mw_allocator_is_glibc();

    if (emit_guarded(walk, start, end))
        return;
    /* Each read can allocate a page table, so a vast reservation is not searched to its end. */
    for (uintptr_t heap = may_have_heaps ? mw_round_up(start, MW_GLIBC_HEAP) : end;
         heap < end && (heap - start) / MW_GLIBC_HEAP < MOST_MISSES; heap += MW_GLIBC_HEAP) {
        size_t size = glibc_heap_at(walk, heap);

        if (size) {
            emit(walk, start, heap, MW_USE_UNKNOWN, 0);
            start = MW_MIN(heap + size, end);
            emit(walk, heap, start, MW_USE_ALLOCATOR, 0);
        }
    }
    emit(walk, start, end, MW_USE_UNKNOWN, 0);
}

static void emit_owned(const struct walk *walk, struct mw_mapping run)
{
    static const enum mw_use uses[] = {MW_USE_ALLOCATOR, MW_USE_LEDGER, MW_USE_HEAP_PAGES,
                                       MW_USE_STACKS};

    if (walk->area.executable)
        emit(walk, run.start, run.end, MW_USE_CODE, 0);
    else if (run.owner == MW_OWNER_UNKNOWN)
        emit_unknown(walk, run.start, run.end);
    else if (run.owner >= MW_OWNER_ALLOCATOR)
        emit(walk, run.start, run.end, uses[run.owner - MW_OWNER_ALLOCATOR], 0);
    else
        emit(walk, run.start, run.end, MW_USE_MAPPED, run.owner);
}

static void emit_anonymous(const struct walk *walk, uintptr_t start, uintptr_t end)
{
    struct mw_range own = mw_own_range();

    while (start < end) {
        struct mw_mapping run = mw_mapping_at(start);

        if (mw_range_has(own, start))
            run = (struct mw_mapping){start, own.end, MW_OWNER_LEDGER};
        else if (own.start > start)
            run.end = MW_MIN(run.end, own.start);
        run.end = MW_MIN(run.end, end);
        emit_owned(walk, run);
        start = run.end;
    }
}

static void emit_area(const struct mw_area *area, void *argument)
{
    struct walk *walk = argument;

    walk->area = *area;
    if (strcmp(area->name, "[heap]") == 0) {
        uintptr_t start = MW_MIN(MW_MAX(area->start, walk->break_start), area->end);

        emit(walk, area->start, start, MW_USE_UNKNOWN, 0);
        emit(walk, start, area->end, MW_USE_ALLOCATOR, 0);
    } else if (strcmp(area->name, "[stack]") == 0) {
        emit(walk, area->start, area->end, MW_USE_STACKS, 0);
    } else if (!area->name[0] || strstr(area->name, "[anon") == area->name ||
               mw_is_anonymous_file(area->name)) {
        emit_anonymous(walk, area->start, area->end);
    } else if (area->name[0] == '[') {
        emit(walk, area->start, area->end, MW_USE_KERNEL, 0);
    } else {
        bool is_own = area->writable && mw_range_has(mw_own_range(), area->start);
        emit(walk, area->start, area->end, is_own ? MW_USE_LEDGER : MW_USE_FILE, 0);
    }
}

static int walk_areas(bool measured, mw_piece_visitor *visit, void *argument)
{
    struct walk walk = {visit, argument, .break_start = mw_break_start(),
                        .memory = mw_proc_open("/proc/self/mem"),
                        .page_map = mw_proc_open("/proc/self/pagemap")};
    int error = mw_each_area(measured, emit_area, &walk);

    mw_proc_close(walk.memory);
    mw_proc_close(walk.page_map);
    return error;
}

int mw_space_walk(mw_piece_visitor *visit, void *argument)
{
    return walk_areas(false, visit, argument);
}

int mw_space_walk_measured(mw_piece_visitor *visit, void *argument)
{
    return walk_areas(true, visit, argument);
}
