/* Keeps a thread from entering mwrap twice at once, and starts mwrap on the first call. */
#ifndef MW_HOOKS_GUARD_H
#define MW_HOOKS_GUARD_H

#include "base/base.h"

enum mw_thread_state {
    MW_THREAD_UNSEEN, /* for good, when tracking is off */
    MW_THREAD_READY,
    MW_THREAD_BUSY,   /* in mwrap or the allocator: nested calls pass through */
    MW_THREAD_IN_NEW, /* in operator new, whose hook will record the next block */
    MW_THREAD_ASIDE,  /* one of mwrap's own, while it leaves the ledger alone */
};

MW_SHARED MW_THREAD_LOCAL uint8_t mw_thread_state;

/* Deeper than any path through mwrap goes, and less than a guard page. */
enum { MW_STACK_NEEDED = 2048 };

/*
 * Ruby turns a stack overflow into an exception by jumping out of its signal handler. Faulting
 * here, before any lock is held, keeps that from leaving one locked.
 */
MW_INLINE void mw_probe_stack_at(size_t depth)
{
    char here;
    uintptr_t address = (uintptr_t)&here;

    __asm__("" : "+r"(address));
    (void)*(volatile const char *)(address - depth);
}

/* For code that reads the ledger. Pass the result to mw_resume_hooks. */
MW_INLINE uint8_t mw_suspend_hooks(void)
{
    uint8_t state = mw_thread_state;

    mw_probe_stack_at(MW_STACK_NEEDED);
    mw_thread_state = MW_THREAD_BUSY;
    MW_IN_ORDER();
    return state;
}

MW_INLINE void mw_resume_hooks(uint8_t state)
{
    MW_IN_ORDER();
    mw_thread_state = state;
}

/* Returns true if the thread was unseen and is now ready. mw_next is usable afterwards. */
bool mw_admit_thread(void);

MW_INLINE bool mw_thread_is_ready(void)
{
    return MW_LIKELY(mw_thread_state == MW_THREAD_READY) || mw_admit_thread();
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
    mw_resume_hooks(MW_THREAD_READY);
}

/* Whether there is a ledger. After Mwrap.stop there still is, but nothing is recorded. */
bool mw_is_tracking(void);
bool mw_is_recording(void);
bool mw_is_starting(void);

/* Makes the ledger in a process with no preload, once mw_next is resolved. False with no memory. */
bool mw_start_late(void);
bool mw_began_late(void);
void mw_set_recording(bool is_on);

/* From now on, the hooks only pass calls along. Call before there is a second thread. */
void mw_stand_down(void);

#endif
