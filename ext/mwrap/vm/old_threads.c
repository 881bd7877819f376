#include "vm/old_threads.h"

#include <unistd.h>

#include "hooks/guard.h"

MW_THREAD_LOCAL bool mw_thread_is_doubted;

/* glibc runs these last in, first out, and before the destructors of pthread keys. */
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *object);

static void mark_ended(void *unused)
{
    (void)unused;
    mw_vm_thread_ended = true;
}

void mw_old_thread_doubt(void)
{
    mw_thread_is_doubted = !mw_vm_thread_ended && gettid() != getpid();
    mw_vm_thread_ended |= mw_thread_is_doubted;
}

MW_COLD void mw_old_thread_vouch(void)
{
    if (!mw_thread_is_doubted)
        return;

    uint8_t state = mw_suspend_hooks();
    mw_thread_is_doubted = false;
    mw_vm_thread_ended = __cxa_thread_atexit_impl(mark_ended, NULL, &mw_vm) != 0;
    mw_resume_hooks(state);
}
