/* What every allocation hook does around the real call. */
#pragma once

#include "hooks/enter.h"
#include "ledger/sampling.h"
#include "locate/locate.h"

/* The origin of a block that is sampled. The site is MW_SITE_NONE if it is not. */
struct mw_origin mw_locate_sample(size_t size, const void *caller);

MW_INLINE struct mw_origin mw_origin_of(size_t size, const void *caller)
{
    return MW_UNLIKELY(mw_sample_interval) ? mw_locate_sample(size, caller) : mw_locate(caller);
}

MW_INLINE void mw_record_block(void *block, size_t size, struct mw_origin origin)
{
    if (MW_UNLIKELY(origin.site == MW_SITE_NONE)) {
        if (!mw_sample_interval)
            mw_ledger_add_untracked((uintptr_t)block, size);
    } else if (MW_UNLIKELY(mw_sample_interval)) {
        mw_ledger_add_now((uintptr_t)block, size, origin);
    } else {
        mw_ledger_add((uintptr_t)block, size, origin);
    }
}

/* Call after mw_enter and the real allocation. Records the block, leaves, and returns the block. */
MW_INLINE void *mw_track_inline(void *block, size_t size, const void *caller)
{
    if (MW_LIKELY(block))
        mw_record_block(block, size, mw_origin_of(size, caller));
    mw_leave();
    return block;
}

void *mw_track(void *block, size_t size, const void *caller);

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
