/* Whether tracking is on, and the guard that keeps a thread from entering mwrap twice at once. */
#pragma once

#include "base/base.h"

enum mw_thread_state {
    MW_THREAD_NEW, /* has not entered a hook yet, or the hooks are disabled */
    MW_THREAD_READY,
    MW_THREAD_BUSY,   /* in mwrap or the allocator: nested calls pass through */
    MW_THREAD_IN_NEW, /* in operator new, whose hook will record the next block */
    MW_THREAD_OWN, /* one of mwrap's own threads, outside the ledger; its calls are not tracked */
};

MW_SHARED MW_THREAD_LOCAL uint8_t mw_thread_state;

/*
 * More than any hook uses (a test checks that against the compiler's call graph), and less than a
 * guard page.
 */
enum { MW_STACK_NEEDED = 2560 };

/*
 * Touches the stack MW_STACK_NEEDED bytes down. Ruby turns a stack overflow into an exception by
 * jumping out of its signal handler, so an overflow must happen here, before any lock is held.
 */
void mw_probe_stack(void);

/* The same for a greater depth. */
void mw_probe_stack_to(size_t depth);

/*
 * Marks the thread as busy, so that its own allocations are not tracked. Required before using the
 * ledger. Pass the result to mw_resume_hooks.
 */
MW_INLINE uint8_t mw_suspend_hooks(void)
{
    uint8_t state = mw_thread_state;

    mw_probe_stack();
    mw_thread_state = MW_THREAD_BUSY;
    MW_IN_ORDER();
    return state;
}

MW_INLINE void mw_resume_hooks(uint8_t state)
{
    MW_IN_ORDER();
    mw_thread_state = state;
}

struct mw_tracking {
    _Atomic bool has_ledger;
    _Atomic bool is_disabled; /* the hooks only pass calls on */
    _Atomic bool began_late;  /* by Mwrap.start or an attach, with no preload */
    _Atomic bool is_paused;   /* by Mwrap.stop */
};

MW_SHARED struct mw_tracking mw_tracking;

/* Whether there is a ledger to read. After Mwrap.stop there still is, but nothing is recorded. */
static inline bool mw_is_tracking(void)
{
    return mw_tracking.has_ledger && !mw_tracking.is_disabled;
}

static inline bool mw_is_recording(void)
{
    return mw_is_tracking() && !mw_tracking.is_paused;
}
