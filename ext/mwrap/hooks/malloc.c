/* The malloc family. Each returns the allocator's own pointer, untouched. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/next.h"
#include "hooks/track.h"
#include "vm/heap_pages.h"

void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

/* Not inlined, so that the unsampled path in malloc() needs no stack frame. */
static MW_NOINLINE void *allocate(size_t size, const void *caller)
{
    if (!mw_enter())
        return mw_leave_untracked(mw_next.malloc(size));
    return mw_track_inline(mw_next.malloc(size), size, caller);
}

static MW_NOINLINE void release(void *block)
{
    mw_track_free_inline(block);
    mw_next.free(block);
}

static MW_NOINLINE void *allocate_zeroed(size_t count, size_t size, const void *caller)
{
    if (!mw_enter()) {
        void *reserved = mw_intern_claim_memory(count * size);
        return reserved ? reserved : mw_leave_untracked(mw_next.calloc(count, size));
    }
    if (MW_UNLIKELY(mw_heap_page_needs_record))
        return mw_track_page_record(mw_next.calloc(count, size), count * size, caller);
    return mw_track_inline(mw_next.calloc(count, size), count * size, caller);
}

MW_EXPORT void *malloc(size_t size)
{
    return mw_sample_skips(size) ? mw_next.malloc(size) : allocate(size, MW_CALLER);
}

MW_EXPORT void free(void *block)
{
    if (MW_UNLIKELY(!block || mw_is_early_block(block)))
        return;
    if (mw_sample_rules_out((uintptr_t)block))
        mw_next.free(block);
    else
        release(block);
}

/*
 * On a busy thread the caller may be liburcu, which must get private memory, so sampling must not
 * skip that call.
 */
MW_EXPORT void *calloc(size_t count, size_t size)
{
    if (mw_thread_state == MW_THREAD_READY && !mw_heap_page_needs_record &&
        mw_sample_skips(count * size))
        return mw_next.calloc(count, size);
    return allocate_zeroed(count, size, MW_CALLER);
}

/* For a liburcu that is linked in. After a late start, calloc itself would be libc's for it. */
void *__wrap_calloc(size_t count, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    return allocate_zeroed(count, size, MW_CALLER);
}

static MW_COLD void *move_early_block(const void *block, size_t size)
{
    void *moved = malloc(MW_MAX(size, 1));

    if (moved)
        memcpy(moved, block, MW_MIN(size, mw_early_block_size(block)));
    return moved;
}

static MW_NOINLINE void *reallocate(void *block, size_t size, const void *caller)
{
    if (MW_UNLIKELY(mw_is_early_block(block)))
        return move_early_block(block, size);
    return mw_track_realloc(mw_next.realloc, block, size, caller);
}

MW_EXPORT void *realloc(void *block, size_t size)
{
    if (mw_sample_rules_out((uintptr_t)block) && !mw_is_early_block(block) && mw_sample_skips(size))
        return mw_next.realloc(block, size);
    return reallocate(block, size, MW_CALLER);
}

MW_EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    bool entered = mw_enter();
    int error = mw_next.posix_memalign(block, alignment, size);
    void *made = error ? NULL : *block;

    if (entered)
        mw_track(made, size, MW_CALLER);
    else
        mw_leave_untracked(made);
    return error;
}

MW_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    if (!mw_enter())
        return mw_leave_untracked(mw_next.aligned_alloc(alignment, size));
    return mw_track(mw_next.aligned_alloc(alignment, size), size, MW_CALLER);
}

MW_EXPORT void *memalign(size_t alignment, size_t size)
{
    if (!mw_enter())
        return mw_leave_untracked(mw_next.memalign(alignment, size));
    return mw_track(mw_next.memalign(alignment, size), size, MW_CALLER);
}

MW_EXPORT void *valloc(size_t size)
{
    if (!mw_enter())
        return mw_leave_untracked(mw_next.valloc(size));
    return mw_track(mw_next.valloc(size), size, MW_CALLER);
}

/*
 * Not every allocator has the functions below, so they are built from calls that all have. They are
 * also reached when an allocator that lacks them is ahead of mwrap, and must then call that
 * allocator.
 */

MW_EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    size_t bytes;

    mw_thread_is_ready();
    if (__builtin_mul_overflow(count, size, &bytes)) {
        /* The next one fails too, with its own errno: mimalloc's may be EOVERFLOW. */
        if (mw_next.reallocarray)
            return mw_next.reallocarray(block, count, size);
        errno = ENOMEM;
        return NULL;
    }
    if (mw_first.realloc && !mw_is_own_address(mw_first.realloc))
        return mw_first.realloc(block, bytes);
    return reallocate(block, bytes, MW_CALLER);
}

MW_EXPORT void *pvalloc(size_t size)
{
    size_t page_size = (size_t)getpagesize();
    size_t rounded = mw_round_up(size, page_size);

    if (rounded < size) {
        errno = ENOMEM;
        return NULL;
    }
    if (!mw_enter())
        return mw_leave_untracked(mw_first.memalign(page_size, rounded));
    return mw_track(mw_first.memalign(page_size, rounded), size, MW_CALLER);
}

MW_EXPORT void free_sized(void *block, size_t size)
{
    (void)size;
    mw_thread_is_ready();
    mw_first.free(block);
}

MW_EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment;
    free_sized(block, size);
}
