/* glibc exports no arena. Each is known by its bins: an empty one has two pointers to itself. */
#include "../file/contents.h"
#include "../file/output.h"
#include "base/mappings.h"
#include "base/next.h"
#include "heaps.h"

enum { BIN_SIZE = 16, LARGEST_ARENA_HEAD = 112 };

/* With glibc.malloc.hugetlb=2, a heap is four huge pages. */
enum { LEAST_HEAP = 8 << 20 };

/* A bin stands for a chunk whose header would lie before it. */
static bool is_empty_bin(uintptr_t bin)
{
    return mc_word(bin) == bin - MC_HEADER && mc_word(bin + sizeof(uintptr_t)) == bin - MC_HEADER;
}

static bool are_bins(uintptr_t bins)
{
    uintptr_t last = bins + (MC_BINS - 1) * BIN_SIZE;

    /* The last bin is never used. */
    if (!is_empty_bin(last) || is_empty_bin(last + BIN_SIZE) || !mc_word(bins + MC_TOP) ||
        !mc_word(bins + MC_NEXT_ARENA) || mc_word(bins + MC_THREADS) >> 32 ||
        mc_word(bins + MC_SYSTEM_BYTES) >> 48 || mc_word(bins + MC_MOST_SYSTEM_BYTES) >> 48)
        return false;
    for (uintptr_t word = bins; word < last; word += sizeof(word)) {
        if (!mc_word(word))
            return false;
    }
    return true;
}

static bool ends_main_bins(uintptr_t address, uintptr_t word)
{
    uintptr_t bins = address - (MC_BINS - 1) * BIN_SIZE;

    if (word != address - MC_HEADER || !are_bins(bins))
        return false;
    mc_glibc.arenas[0] = (struct mc_arena){0, bins, mc_word(bins + MC_TOP)};
    return true;
}

static void add_heap(struct mc_arena *arena, struct mw_range chunks, struct mw_range pages)
{
    mw_buffer_add(&mc_glibc.heaps, &(struct mc_heap){chunks, arena}, sizeof(struct mc_heap));
    arena->found_bytes += chunks.end - pages.start;
    mw_mapping_add(pages.start, pages.end - pages.start, MW_OWNER_ALLOCATOR);
}

/* An arena that is in mappings may have other mappings before its top, which are no heap. */
static bool may_begin_heap(uintptr_t start, uintptr_t end)
{
    uintptr_t size = mc_word(start + sizeof(size_t));

    return !mc_has(start, MC_HEADER) ||
           (size % MW_CHUNK_ALIGNMENT == MW_PREVIOUS_IN_USE && size - 1 <= end - start);
}

/* A heap that grew by brk alone ends with the top chunk, and has all that the arena ever took. */
static bool add_main_heap(struct mc_arena *arena)
{
    uintptr_t top = arena->top;
    uintptr_t system_bytes = mc_word(arena->bins + MC_SYSTEM_BYTES);
    const struct mc_segment *last = mc_segment_at(top);

    if (!system_bytes)
        return true;
    if (!last || !mc_is_anonymous(last) || top % MW_CHUNK_ALIGNMENT)
        return false;

    /* An overflow may have overwritten the top's size. */
    uintptr_t size = mc_word(top + sizeof(size_t)) & -(uintptr_t)MW_CHUNK_ALIGNMENT;
    uintptr_t bound = mc_anonymous_end(last);
    uintptr_t end =
        size <= bound - top && (top + size) % mc_core.page_size == 0 ? top + size : bound;
    uintptr_t start = mw_round_up(end - system_bytes, MW_CHUNK_ALIGNMENT);
    const struct mc_segment *first = mc_segment_at(start);

    if (!first || start > top || !mc_is_anonymous(first) || mc_anonymous_end(first) != bound ||
        !may_begin_heap(start, end))
        return false;

    /* A static program's thread-local data lies just before its heap. */
    struct mw_range before = {start & -mc_core.page_size, start};

    if (before.start < before.end)
        mw_buffer_add(&mc_glibc.gaps, &before, sizeof(before));
    add_heap(arena, (struct mw_range){start, end}, (struct mw_range){before.start, end});
    return true;
}

/* NULL if there is no arena at the address. One that was cut off is taken on trust. */
static struct mc_arena *arena_at(uintptr_t address)
{
    struct mc_arena arena = {address};

    for (size_t i = 1; i < mc_glibc.arena_count; i++) {
        if (mc_glibc.arenas[i].address == address)
            return &mc_glibc.arenas[i];
    }
    for (uintptr_t bins = address; bins <= address + LARGEST_ARENA_HEAD; bins += sizeof(bins))
        arena.bins = are_bins(bins) ? bins : arena.bins;
    if (!arena.bins &&
        (!mc_segment_at(address) || mc_has(address, LARGEST_ARENA_HEAD + MC_ARENA_END)))
        return NULL;
    if (mc_glibc.arena_count == MC_MAX_ARENAS)
        mc_fail("the core is over the limit of %d arenas", MC_MAX_ARENAS);
    mc_glibc.arenas[mc_glibc.arena_count] = arena;
    return &mc_glibc.arenas[mc_glibc.arena_count++];
}

static void add_thread_heap(uintptr_t start, const struct mc_segment *segment)
{
    struct mw_glibc_heap heap;

    if (!mc_read(start, &heap, sizeof(heap)) || !mw_glibc_heap_fits(&heap, LEAST_HEAP) ||
        heap.arena % MW_CHUNK_ALIGNMENT)
        return;

    uintptr_t bound = mc_anonymous_end(segment);
    struct mc_arena *arena = heap.size <= bound - start ? arena_at(heap.arena) : NULL;
    size_t head = heap.arena % LEAST_HEAP;
    bool holds_arena = heap.arena - head == start;

    if (!arena || (holds_arena && !arena->bins))
        return;

    uintptr_t first =
        holds_arena ? mw_round_up(arena->bins + MC_ARENA_END, MW_CHUNK_ALIGNMENT) : start + head;

    if (first < start + heap.size)
        add_heap(arena, (struct mw_range){first, start + heap.size},
                 (struct mw_range){start, MW_MIN(start + heap.writable, bound)});
}

bool mc_find_arenas(void)
{
    struct mc_arena *main_arena = &mc_glibc.arenas[0];
    bool has_main_heap = mc_each_static_word(ends_main_bins) && add_main_heap(main_arena);

    mc_glibc.arena_count = 1;
    if (main_arena->bins)
        mw_allocator_extent = (struct mw_range){(main_arena->bins + MC_TOP) & -mc_core.page_size,
                                                main_arena->bins + MC_ARENA_END};
    for (const struct mc_segment *one = mc_core.segments; one < mc_segments_end(); one++) {
        uintptr_t end = one->range.start + (mc_is_anonymous(one) ? one->present : 0);

        for (uintptr_t at = mw_round_up(one->range.start, LEAST_HEAP); at < end; at += LEAST_HEAP) {
            if (mw_mapping_at(at).owner == MW_OWNER_UNKNOWN)
                add_thread_heap(at, one);
        }
    }
    return has_main_heap;
}

void mc_check_arenas(void)
{
    enum { MOST_LOCK_STATE = 2 };
    const struct mc_arena *main_arena = &mc_glibc.arenas[0];
    const struct mc_arena *arena = main_arena->bins ? main_arena : NULL;

    for (size_t left = MC_MAX_ARENAS; arena && arena->bins && left > 0; left--) {
        uint64_t bytes = mc_word(arena->bins + MC_SYSTEM_BYTES);
        uintptr_t next = mc_word(arena->bins + MC_NEXT_ARENA);

        /* What is missing from a core that was cut is counted as that. */
        if (!mc_core.cut_bytes && bytes > arena->found_bytes + mc_core.page_size)
            mc_glibc.unread_bytes += bytes - arena->found_bytes;
        mc_glibc.busy_arenas += (uint32_t)mc_word(next) - 1 < MOST_LOCK_STATE;
        arena = main_arena->bins - next <= LARGEST_ARENA_HEAD ? NULL : arena_at(next);
    }
}
