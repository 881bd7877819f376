#include "scan/roots.h"

#include <string.h>

#include "base/guard.h"
#include "base/next.h"
#include "space/heap_slots.h"
#include "space/page_map.h"
#include "space/space.h"

/*
 * How much below a stack pointer is skipped as dead. It is bounded because, if guards are not areas
 * of their own, another thread's stack may lie further down.
 */
enum { MOST_DEAD_STACK = 256 * 1024 };

struct walk {
    struct mw_marker *marker;
    const struct mw_roots *roots;
};

/*
 * glibc's free lists point at a chunk's header, which overlaps the last word of the block before
 * it. Such a pointer must not keep that block alive.
 */
static void mark_glibc_data(struct mw_marker *marker, uintptr_t start, uintptr_t end)
{
    const uintptr_t *words = mw_view(start, end - start);

    for (const uintptr_t *word = words; word < words + (end - start) / sizeof(*word); word++) {
        const struct mw_scanned_block *block =
            &marker->blocks.all[mw_blocks_find(&marker->blocks, *word)];

        if (*word == block->start || *word + sizeof(*word) < block->start + block->size)
            mw_mark_word(marker, *word);
    }
}

/*
 * After a late start, the memory between known blocks may hold older blocks that the ledger never
 * saw.
 */
static void mark_between_blocks(struct mw_marker *marker, uintptr_t start, uintptr_t end)
{
    for (; start < end; start += sizeof(uintptr_t)) {
        if (!mw_blocks_find(&marker->blocks, start))
            mw_mark_words(marker, start, start + sizeof(uintptr_t));
    }
}

/* A span with a block in it belongs to the allocator, however it was mapped, and so is no root. */
static void mark_plain(struct mw_range range, void *argument)
{
    struct mw_marker *marker = argument;

    for (uintptr_t start = range.start, end; start < range.end; start = end) {
        end = MW_MIN(mw_round_up(start + 1, MW_SPAN_SIZE), range.end);
        if (mw_blocks_span(&marker->blocks, start)) {
            if (mw_tracking.began_late)
                mark_between_blocks(marker, start, end);
        } else if (!mw_range_has(mw_allocator_range(), start)) {
            mw_mark_words(marker, start, end);
        } else if (mw_allocator_is_glibc()) {
            mark_glibc_data(marker, start, end);
        }
    }
}

/* Free slots are skipped, because they still have the pointers of the object that was there. */
static void mark_heap_page(struct mw_marker *marker, uintptr_t page, size_t page_size)
{
    struct mw_heap_slots slots = mw_view_slots(page, page_size);

    mw_mark_words(marker, page, slots.start);
    for (uintptr_t slot = slots.start; slot < slots.end; slot += slots.size) {
        const void *bytes = mw_view(slot, slots.size);
        struct mw_range buffer;

        if (mw_heap_slot_has_contents(bytes, &buffer))
            mw_mark_contents(marker, (struct mw_range){slot, slot + slots.size}, buffer);
        else if (!mw_heap_slot_is_free(bytes))
            mw_mark_words(marker, slot, slot + slots.size);
    }
}

static void mark_heap_pages(struct mw_marker *marker, struct mw_range range, size_t page_size)
{
    uintptr_t page = MW_MIN(mw_round_up(range.start, page_size), range.end);

    mw_mark_words(marker, range.start, page);
    for (; page + page_size <= range.end; page += page_size)
        mark_heap_page(marker, page, page_size);
    mw_mark_words(marker, page, range.end);
}

/* The lowest address in use of any stack in the range, or 0. */
static uintptr_t lowest_floor_in(const struct mw_roots *roots, struct mw_range range)
{
    uintptr_t lowest = mw_range_has(range, roots->stack_floor) ? roots->stack_floor : UINTPTR_MAX;
    const struct mw_frozen_thread *threads = roots->threads;

    for (size_t i = 0; i < roots->thread_count; i++) {
        uintptr_t floor = mw_stack_pointer_in(&threads[i].registers) - MW_RED_ZONE;

        if (threads[i].state == MW_STOPPED && mw_range_has(range, floor))
            lowest = MW_MIN(lowest, floor);
    }
    return lowest == UINTPTR_MAX ? 0 : lowest;
}

static struct mw_range dead_stack_in(const struct mw_roots *roots, const struct mw_piece *piece)
{
    bool is_main = strcmp(piece->area->name, "[stack]") == 0;
    bool may_be_stack = is_main || piece->after_guard;
    uintptr_t floor =
        may_be_stack ? lowest_floor_in(roots, (struct mw_range){piece->start, piece->end}) : 0;

    if (!floor)
        return (struct mw_range){piece->end, piece->end};
    return (struct mw_range){is_main ? piece->start : MW_MAX(piece->start, floor - MOST_DEAD_STACK),
                             floor};
}

static bool is_root(const struct mw_marker *marker, const struct mw_piece *piece)
{
    const struct mw_area *area = piece->area;

    if (piece->use == MW_USE_FILE)
        return !area->shared && (area->writable || (area->readable && marker->page_map >= 0));
    if (piece->use == MW_USE_ALLOCATOR)
        return area->readable && mw_tracking.began_late;
    return area->readable && piece->use != MW_USE_LEDGER && piece->use != MW_USE_KERNEL;
}

static void mark_piece(const struct mw_piece *piece, void *argument)
{
    const struct mw_roots *roots = ((const struct walk *)argument)->roots;
    struct mw_marker *marker = ((const struct walk *)argument)->marker;
    struct mw_range whole = {piece->start, piece->end};

    if (!is_root(marker, piece))
        return;
    if (piece->use == MW_USE_HEAP_PAGES) {
        mark_heap_pages(marker, whole, roots->heap_page_size);
    } else if (piece->area->shared) {
        mw_each_resident_range(whole, mark_plain, marker);
    } else {
        struct mw_range dead = dead_stack_in(roots, piece);

        mw_each_written_range(marker->page_map, (struct mw_range){whole.start, dead.start},
                              mark_plain, marker);
        mw_each_written_range(marker->page_map, (struct mw_range){dead.end, whole.end}, mark_plain,
                              marker);
    }
}

int mw_mark_roots(struct mw_marker *marker, const struct mw_roots *roots)
{
    for (size_t i = 0; i < roots->thread_count; i++) {
        uintptr_t words[sizeof(struct mw_registers) / sizeof(uintptr_t)];

        memcpy(words, &roots->threads[i].registers, sizeof(words));
        for (size_t word = 0; word < MW_COUNT(words); word++)
            mw_mark_word(marker, words[word]);
    }
    return mw_space_walk(mark_piece, &(struct walk){marker, roots});
}
