/* What every allocation hook does around the real call. */
#ifndef MW_HOOKS_TRACK_H
#define MW_HOOKS_TRACK_H

#include "hooks/guard.h"
#include "locate/locate.h"

/* Follows mw_enter and the real call. Returns the block. */
MW_INLINE void *mw_track_inline(void *block, size_t size, const void *caller)
{
    if (MW_LIKELY(block)) {
        struct mw_origin origin = mw_locate(caller);
        if (MW_LIKELY(origin.site != MW_SITE_NONE))
            mw_ledger_add((uintptr_t)block, size, origin);
    }
    mw_leave();
    return block;
}

void *mw_track(void *block, size_t size, const void *caller);

/* Follows the real call when mw_enter refused. Returns the block. */
MW_INLINE void *mw_pass(void *block)
{
    if (block && mw_thread_state == MW_THREAD_IN_NEW)
        mw_thread_state = MW_THREAD_READY;
    return block;
}

/* A new-handler runs inside operator new, and what it frees must still count. */
MW_INLINE bool mw_may_forget(void)
{
    return mw_thread_is_ready() || mw_thread_state == MW_THREAD_IN_NEW;
}

/* Precedes the real free. */
MW_INLINE void mw_forget_inline(void *block)
{
    if (mw_may_forget()) {
        uint8_t state = mw_suspend_hooks();
        mw_ledger_remove((uintptr_t)block, mw_vm_generation());
        mw_resume_hooks(state);
    }
}

void mw_forget(void *block);

#endif
