/* How every hook enters mwrap. The first call in a process sets up the ledger. */
#pragma once

#include "base/guard.h"

/* Returns true if the thread was new and is now ready. mw_next is usable afterwards in any case. */
bool mw_prepare_thread(void);

MW_INLINE bool mw_thread_is_ready(void)
{
    return MW_LIKELY(mw_thread_state == MW_THREAD_READY) || mw_prepare_thread();
}

/* When this returns true, the caller must call mw_leave. */
MW_INLINE bool mw_enter(void)
{
    if (!mw_thread_is_ready())
        return false;
    mw_suspend_hooks();
    return true;
}

MW_INLINE void mw_leave(void)
{
    MW_ASSERT(mw_thread_state == MW_THREAD_BUSY);
    mw_resume_hooks(MW_THREAD_READY);
}

/* Whether the first call is setting things up right now. */
bool mw_is_starting(void);

/*
 * For a process with no preload, once mw_next is resolved. Leaves it paused. False with no memory.
 */
bool mw_start_late(void);

/* Applies the options that are fixed for the life of the ledger, before any block is recorded. */
void mw_configure_ledger(void);

/* From now on, the hooks only pass calls on. Call before there is a second thread. */
void mw_disable_hooks(void);
