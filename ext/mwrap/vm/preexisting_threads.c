#include "vm/preexisting_threads.h"

#include <unistd.h>

#include "base/guard.h"
#include "base/libc.h"

MW_THREAD_LOCAL bool mw_thread_is_assumed_dead;

void mw_vm_mark_thread_ended(void *unused)
{
    (void)unused;
    mw_vm_thread_ended = true;
}

void mw_thread_assume_dead(void)
{
    mw_thread_is_assumed_dead = !mw_vm_thread_ended && mw_thread_id() != getpid();
    mw_vm_thread_ended |= mw_thread_is_assumed_dead;
}

MW_COLD void mw_thread_confirm_alive(void)
{
    if (!mw_thread_is_assumed_dead)
        return;

    uint8_t state = mw_suspend_hooks();
    mw_thread_is_assumed_dead = false;
    mw_vm_thread_ended = __cxa_thread_atexit_impl(mw_vm_mark_thread_ended, NULL, &mw_vm) != 0;
    mw_resume_hooks(state);
}
