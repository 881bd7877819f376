/* What only a walk of Ruby's heap can tell: the bytes of its used slots, and its compiled code. */
#pragma once

#include "base/buffer.h"

/* The instruction sequences of one path. */
struct mw_code_file {
    uintptr_t key;
    size_t path; /* an offset in `paths`; the text is empty if it is not known */
    uint64_t count;
    uint64_t bytes;
};

struct mw_heap_usage {
    uint64_t used_slot_bytes;
    struct mw_buffer files;
    struct mw_buffer paths;
};

/* Whether Ruby itself was asked. In a core, only the slots can be counted. It accepts NULL. */
static inline bool mw_has_code(const struct mw_heap_usage *heap)
{
    return heap && heap->files.length > 0;
}

/*
 * Needs the GVL, and the hooks must not be suspended, because it finishes any GC that is under way.
 * It creates no Ruby object. Returns NULL if there is no memory, if other Ractors may be changing
 * the heap, or if MW_FEATURE_HEAP is off.
 */
struct mw_heap_usage *mw_heap_usage_measure(void);

/* Measures, and keeps the result for the next snapshot that is not periodic, on any thread. */
void mw_heap_usage_measure_for_next_snapshot(void);

/*
 * These two need no GVL. Suspend the hooks. The first may return NULL, and the second accepts it.
 */
struct mw_heap_usage *mw_heap_usage_take_pending(void);
void mw_heap_usage_release(struct mw_heap_usage *heap);
