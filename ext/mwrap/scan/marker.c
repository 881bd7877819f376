#include "scan/marker.h"

#include <string.h>

#include "base/guard.h"
#include "base/mappings.h"
#include "base/next.h"
#include "base/procfs.h"
#include "ledger/sampling.h"
#include "ledger/sites.h"
#include "ledger/tally.h"
#include "space/page_map.h"
#include "vm/features.h"
#include "vm/vm.h"

typedef uintptr_t __attribute__((may_alias)) any_word;

enum { LARGEST_STRUCT = 1024, LARGE_BLOCK = 256 * 1024 };

const char *mw_marker_refusal(bool may_miss)
{
    if (mw_why_off(MW_FEATURE_SCAN))
        return mw_why_off(MW_FEATURE_SCAN);
    if (mw_tracking.began_late && !may_miss)
        return "tracking began late, so older blocks are unknown and what they point to would seem "
               "lost. Start the program with the mwrap command";
    if (mw_sample_interval)
        return "tracking is sampled, so most blocks are unknown and reachable ones would seem "
               "lost. Run without --sample";
    if (mw_tally_dropped().blocks > 0 || !mw_mappings_are_complete())
        return "the ledger ran out of memory, so some blocks are unknown and reachable ones would "
               "seem lost. Raise `ulimit -v`";
    return NULL;
}

bool mw_marker_init(struct mw_marker *marker)
{
    *marker = (struct mw_marker){.page_map = mw_proc_open("/proc/self/pagemap"),
                                 .reads_integers = mw_vm.phase != MW_VM_ABSENT,
                                 .read_block = mw_mark_block};
    return mw_blocks_gather(&marker->blocks) &&
           mw_pending_init(&marker->pending, marker->blocks.count);
}

void mw_mark_link(struct mw_marker *marker, uint32_t number)
{
    struct mw_scanned_block *block = &marker->blocks.all[number];

    if (marker->on_link) {
        marker->on_link(number);
        return;
    }
    if (block->mark == MW_UNMARKED)
        mw_pending_add(&marker->pending, number);
    if (block->mark == MW_UNMARKED || (block->mark == MW_LOST && number != marker->lost_root))
        block->mark = marker->lost_root ? MW_LOST_INDIRECTLY : MW_REACHED;
}

MW_INLINE void follow_start(struct mw_marker *marker, uintptr_t word)
{
    uint32_t number = mw_blocks_find(&marker->blocks, word);

    if (number && marker->blocks.all[number].start == word)
        mw_mark_link(marker, number);
}

/* Fiddle and FFI programs keep addresses as Integers, which Ruby stores as 2n + 1. */
MW_INLINE void follow_integer(struct mw_marker *marker, uintptr_t word)
{
    if (word & 1 && marker->reads_integers)
        follow_start(marker, word >> 1);
}

MW_INLINE void follow(struct mw_marker *marker, uintptr_t word)
{
    uint32_t number = mw_blocks_find(&marker->blocks, word);

    if (number)
        mw_mark_link(marker, number);
    follow_integer(marker, word);
}

void mw_mark_word(struct mw_marker *marker, uintptr_t word)
{
    follow(marker, word);
}

MW_INLINE void follow_exact(struct mw_marker *marker, uintptr_t word)
{
    follow_start(marker, word);
    follow_integer(marker, word);
}

MW_INLINE void each_word(struct mw_marker *marker, uintptr_t start, uintptr_t end,
                         void (*visit)(struct mw_marker *marker, uintptr_t word))
{
    for (start = mw_round_up(start, sizeof(any_word)); start + sizeof(any_word) <= end;) {
        size_t count = MW_MIN(end - start, MW_LARGEST_VIEW) / sizeof(any_word);
        const any_word *words = mw_view(start, count * sizeof(any_word));

        for (size_t i = 0; i < count; i++)
            visit(marker, words[i]);
        start += count * sizeof(any_word);
    }
}

void mw_mark_words(struct mw_marker *marker, uintptr_t start, uintptr_t end)
{
    each_word(marker, start, end, follow);
}

static void mark_range(struct mw_range range, void *marker)
{
    mw_mark_words(marker, range.start, range.end);
}

static void mark_starts(struct mw_range range, void *marker)
{
    each_word(marker, range.start, range.end, follow_exact);
}

void mw_mark_contents(struct mw_marker *marker, struct mw_range slot, struct mw_range buffer)
{
    enum { LONGEST_TERMINATOR = 4 };
    struct mw_scanned_block *block =
        &marker->blocks.all[mw_blocks_find(&marker->blocks, buffer.start)];

    /* An extension can make a String over memory of its own, which may be a struct. */
    if (block->start == buffer.start &&
        block->start + block->size - buffer.end < LONGEST_TERMINATOR)
        block->is_contents = true;
    follow(marker, buffer.start);
    mark_starts(slot, marker);
}

/*
 * Also reads words at four-byte offsets. Some structs are packed, as Ruby's IO is around the
 * pointer to its read buffer.
 */
static void mark_packed_pointers(struct mw_marker *marker, struct mw_range range)
{
    size_t size = range.end - range.start;
    const char *bytes = mw_view(range.start, size);

    for (size_t at = 4; at + sizeof(uintptr_t) <= size; at += sizeof(uintptr_t)) {
        uintptr_t word;

        memcpy(&word, bytes + at, sizeof(word));
        follow_start(marker, word);
    }
}

void mw_mark_block(struct mw_marker *marker, uint32_t number)
{
    struct mw_scanned_block block = marker->blocks.all[number];
    struct mw_range range = {block.start, block.start + block.size};
    mw_range_visitor *mark = block.is_contents ? mark_starts : mark_range;

    if (block.size >= LARGE_BLOCK)
        mw_each_written_range(marker->page_map, range, mark, marker);
    else
        mark(range, marker);
    if (block.size <= LARGEST_STRUCT)
        mark_packed_pointers(marker, range);
}

static void drain(struct mw_marker *marker)
{
    for (uint32_t number; (number = mw_pending_take(&marker->pending));)
        marker->read_block(marker, number);
}

/*
 * Untracked blocks and an allocator's own blocks are never reported, but they may point to blocks
 * that would be.
 */
static bool is_taken_as_reached(uint32_t site, struct mw_range allocator)
{
    return site == MW_SITE_NONE ||
           (allocator.end && mw_range_has(allocator, mw_site(mw_place_of(site))->key.address));
}

void mw_marker_finish(struct mw_marker *marker)
{
    const struct mw_blocks *blocks = &marker->blocks;
    struct mw_range allocator =
        mw_allocator_is_glibc() ? (struct mw_range){0} : mw_allocator_range();

    for (uint32_t number = 1; number <= blocks->count; number++) {
        if (is_taken_as_reached(blocks->all[number].site, allocator))
            mw_mark_link(marker, number);
    }
    drain(marker);

    /* Of a ring of lost blocks, the one that is met first counts as directly lost. */
    for (uint32_t number = 1; number <= blocks->count; number++) {
        if (blocks->all[number].mark == MW_UNMARKED) {
            marker->lost_root = number;
            blocks->all[number].mark = MW_LOST;
            mw_pending_add(&marker->pending, number);
            drain(marker);
        }
    }
}
