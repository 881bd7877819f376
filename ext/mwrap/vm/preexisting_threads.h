/*
 * When tracking starts late, a thread that already exists may be one that Ruby is done with, whose
 * thread-local pointers dangle. So each is assumed dead until it is confirmed alive. For use inside
 * malloc.
 */
#pragma once

#include "vm/vm.h"

MW_SHARED MW_THREAD_LOCAL bool mw_thread_is_assumed_dead;

void mw_thread_assume_dead(void);
void mw_thread_confirm_alive(void);

/* glibc runs these last in, first out, and before the destructors of pthread keys. */
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *object);

/* A thread-local destructor. */
void mw_vm_mark_thread_ended(void *unused);

/*
 * A call from Ruby's own code confirms it, because Ruby allocates nothing on a thread that it is
 * done with.
 */
MW_INLINE void mw_thread_confirm_if_ruby_calls(const void *caller)
{
    if (MW_UNLIKELY(mw_thread_is_assumed_dead) && mw_vm_owns_code(caller))
        mw_thread_confirm_alive();
}
