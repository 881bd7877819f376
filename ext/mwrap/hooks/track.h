/* What every allocation hook does around the real call. */
#pragma once

#include "hooks/enter.h"
#include "ledger/huge.h"
#include "ledger/sampling.h"
#include "locate/load_samples.h"
#include "locate/locate.h"
#include "objects/sampler.h"
#include "runs/run_blocks.h"

/* In place of a site, for a block that sampling leaves out. */
#define MW_NOT_SAMPLED UINT32_MAX

struct mw_origin mw_locate_sample(size_t size, const void *caller);

MW_INLINE struct mw_origin mw_origin_of(size_t size, const void *caller)
{
    return MW_UNLIKELY(mw_sample_interval) ? mw_locate_sample(size, caller) : mw_locate(caller);
}

MW_INLINE void mw_record_block(void *block, size_t size, struct mw_origin origin)
{
    if (MW_UNLIKELY(origin.site == MW_SITE_NONE))
        mw_ledger_add_untracked((uintptr_t)block, size);
    else if (MW_LIKELY(!mw_sample_interval))
        mw_ledger_add((uintptr_t)block, size, origin);
    else if (origin.site != MW_NOT_SAMPLED)
        mw_ledger_add_now((uintptr_t)block, size, origin);
    mw_sampler_count_block(size);
}

/* Call after mw_enter and the real allocation. Records the block, leaves, and returns the block. */
MW_INLINE void *mw_track_inline(void *block, size_t size, const void *caller)
{
    if (MW_LIKELY(block)) {
        struct mw_origin origin = mw_origin_of(size, caller);

        mw_record_block(block, size, origin);
        if (MW_UNLIKELY(mw_scopes_are_open()))
            mw_run_sample_block(block, size, origin.site, caller);
        if (MW_UNLIKELY(mw_block_may_be_of_load(size)))
            mw_load_sample_block(block, size, origin.site);
    }
    mw_leave();
    return block;
}

void *mw_track(void *block, size_t size, const void *caller);

/* The same for Ruby's record of a new heap page, which is no line's fault. */
void *mw_track_page_record(void *block, size_t size, const void *caller);

/* Call after the real allocation when mw_enter returned false. Returns the block. */
MW_INLINE void *mw_leave_untracked(void *block)
{
    if (block && mw_thread_state == MW_THREAD_IN_NEW)
        mw_thread_state = MW_THREAD_READY;
    return block;
}

/* A new-handler runs inside operator new, and what it frees must still count. */
MW_INLINE bool mw_may_track_free(void)
{
    return mw_thread_is_ready() || mw_thread_state == MW_THREAD_IN_NEW;
}

/* Call before the real free. */
MW_INLINE void mw_track_free_inline(void *block)
{
    if (mw_may_track_free()) {
        uint8_t state = mw_suspend_hooks();
        uint32_t generation = mw_vm_generation();

        if (MW_UNLIKELY(mw_sample_interval))
            mw_ledger_remove_now((uintptr_t)block, generation);
        else
            mw_ledger_remove((uintptr_t)block, generation);
        mw_resume_hooks(state);
    }
}

void mw_track_free(void *block);

/* Does the whole of a realloc hook, around this real function. */
MW_INLINE void *mw_track_realloc(void *(*real)(void *, size_t), void *block, size_t size,
                                 const void *caller)
{
    if (!mw_may_track_free())
        return real(block, size);

    uint8_t state = mw_suspend_hooks();
    /*
     * Find the site before the realloc, because the block may be one of the tables that Ruby needs
     * to name the frames.
     */
    struct mw_origin origin = mw_origin_of(size, caller);
    uint32_t generation =
        origin.site != MW_SITE_NONE && !mw_sample_interval ? origin.generation : mw_vm_generation();
    struct mw_run_sample sample = {0};
    struct mw_load_sample load = {0};
    struct mw_pending_realloc old;

    if (MW_UNLIKELY(mw_may_be_loading()))
        load = mw_load_sample_draw(size, origin.site);
    if (MW_UNLIKELY(mw_scopes_are_open()))
        sample = mw_run_sample_draw(size, origin.site, caller);
    mw_ledger_begin_realloc(&old, (uintptr_t)block, size, generation);

    void *moved = real(block, size);

    if (MW_UNLIKELY(old.move))
        mw_move_arrive(old.move, (uintptr_t)(moved ?: block));
    /*
     * NULL for a size of zero means that the block was freed. For any other size, the realloc
     * failed and the block is still live.
     */
    mw_ledger_end_realloc(&old, (uintptr_t)block, moved || size == 0, generation);
    if (moved)
        mw_record_block(moved, size, origin);
    if (MW_UNLIKELY(old.move))
        mw_move_end(old.move);
    if (moved && MW_UNLIKELY(sample.bytes))
        mw_run_sample_add(sample, moved, size);
    if (moved && MW_UNLIKELY(load.load))
        mw_load_sample_add(load, moved, size);
    mw_resume_hooks(state);
    return moved;
}
