#include "core_scan.h"

#include <string.h>

#include "../file/contents.h"
#include "../file/output.h"
#include "../plain/heaps.h"
#include "../plain/kinds.h"
#include "../stand_ins/process.h"
#include "core_facts.h"
#include "read_ahead.h"
#include "scan/findings.h"
#include "scan/roots.h"

/* Inside malloc, a thread may know a block only by the address of its header. */
static void mark_headers(struct mw_marker *marker, const struct mw_frozen_thread *thread)
{
    enum { INNERMOST_WORDS = 64 };
    uintptr_t words[INNERMOST_WORDS + sizeof(thread->registers.general) / sizeof(uintptr_t)];

    mc_read(mw_stack_pointer_in(&thread->registers), words, INNERMOST_WORDS * sizeof(*words));
    memcpy(words + INNERMOST_WORDS, &thread->registers.general, sizeof(thread->registers.general));
    for (size_t i = 0; i < MW_COUNT(words); i++) {
        if (marker->blocks.all[mw_blocks_find(&marker->blocks, words[i] + MC_HEADER)].start ==
            words[i] + MC_HEADER)
            mw_mark_word(marker, words[i] + MC_HEADER);
    }
}

/*
 * What MADV_DONTDUMP left out of blocks. gcore has no segment for it. The kernel stores none of it,
 * as of a mapping that was never written, but glibc writes to each of its own.
 */
static uint64_t undumped_bytes(const struct mw_blocks *blocks)
{
    uint64_t bytes = 0;

    for (const struct mc_segment *one = mc_core.segments; one + 1 < mc_segments_end(); one++) {
        bool is_left_out = !one->stored && mc_is_anonymous(one) && mc_process.uses_glibc;
        uintptr_t start = is_left_out ? one->range.start : one->range.end;
        const struct mw_scanned_block *block = &blocks->all[mw_blocks_find(blocks, start)];

        bytes += block->size ? MW_MIN(block->start + block->size, one[1].range.start) - start : 0;
    }
    return bytes;
}

void mc_scan(struct mw_buffer *result, unsigned unsettled_threads, bool peeks)
{
    const struct mw_range *gaps = (const struct mw_range *)mc_glibc.gaps.bytes;
    const char *refusal = mw_marker_refusal(false);
    struct mw_marker marker;

    if (refusal)
        mc_fail("cannot scan for leaks: %s", refusal);
    mc_need_memory(mw_marker_init(&marker));
    marker.read_block = mc_read_block;
    mw_mark_roots(&marker, &(struct mw_roots){mc_core.threads, mc_core.thread_count, 0,
                                              mc_process.heap_page_size});
    for (size_t i = 0; i < mc_glibc.gaps.length / sizeof(*gaps); i++)
        mw_mark_words(&marker, gaps[i].start, gaps[i].end);
    for (size_t i = 0; mc_no_ledger && i < mc_core.thread_count; i++)
        mark_headers(&marker, &mc_core.threads[i]);
    mc_core.undumped_bytes = undumped_bytes(&marker.blocks);
    mw_marker_finish(&marker);
    if (mc_no_ledger)
        mc_give_kinds(&marker.blocks);
    mw_findings_encode(result, &marker.blocks, unsettled_threads, peeks);
}
