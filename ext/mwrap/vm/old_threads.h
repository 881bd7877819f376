/*
 * When tracking starts late, a thread may be one that Ruby is already done with, whose thread-local
 * pointers dangle. So each counts as ended until it shows that it is alive. For use inside malloc.
 */
#ifndef MW_VM_OLD_THREADS_H
#define MW_VM_OLD_THREADS_H

#include "hooks/late.h"
#include "vm/vm.h"

MW_SHARED MW_THREAD_LOCAL bool mw_thread_is_doubted;

void mw_old_thread_doubt(void);
void mw_old_thread_vouch(void);

/* These keep the mark of a thread's end ahead of the destructors that are registered after it. */
struct mw_late_hooks mw_old_thread_hooks(void);

/* Ruby allocates nothing on a thread that it is done with. */
MW_INLINE void mw_old_thread_notice_call(const void *caller)
{
    if (MW_UNLIKELY(mw_thread_is_doubted) && mw_vm_owns_code(caller))
        mw_old_thread_vouch();
}

#endif
