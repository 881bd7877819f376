/*
 * When tracking starts late, a thread may be one that Ruby is already done with, whose thread-local
 * pointers dangle. So each counts as ended until it shows that it is alive. For use inside malloc.
 */
#ifndef MW_VM_PREEXISTING_THREADS_H
#define MW_VM_PREEXISTING_THREADS_H

#include "vm/vm.h"

MW_SHARED MW_THREAD_LOCAL bool mw_thread_is_doubted;

void mw_old_thread_doubt(void);
void mw_old_thread_vouch(void);

/* glibc runs these last in, first out, and before the destructors of pthread keys. */
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *object);

/* A thread-local destructor. */
void mw_vm_mark_thread_ended(void *unused);

/* Ruby allocates nothing on a thread that it is done with. */
MW_INLINE void mw_old_thread_notice_call(const void *caller)
{
    if (MW_UNLIKELY(mw_thread_is_doubted) && mw_vm_owns_code(caller))
        mw_old_thread_vouch();
}

#endif
