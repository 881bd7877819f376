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

static __typeof__(__cxa_thread_atexit_impl) add_destructor;
static struct mw_late_hook hook = {"__cxa_thread_atexit_impl", add_destructor};

static int add_destructor(void (*destructor)(void *), void *argument, void *object)
{
    __typeof__(add_destructor) *next = MW_ACQUIRE(hook.next);
    int result = next(destructor, argument, object);

    if (!mw_vm_thread_ended && gettid() != getpid()) {
        uint8_t state = mw_suspend_hooks();

        next(mark_ended, NULL, &mw_vm);
        mw_resume_hooks(state);
    }
    return result;
}

struct mw_late_hooks mw_old_thread_hooks(void)
{
    return (struct mw_late_hooks){&hook, 1};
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
