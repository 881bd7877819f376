/*
 * Ruby leaves a finished thread's thread-local pointers dangling, and thread-local destructors
 * allocate after that. These hooks mark the moment when Ruby is done with one of its threads.
 */
#include "hooks/threads.h"

#include <pthread.h>
#include <unistd.h>

#include "base/libc.h"
#include "base/lock.h"
#include "base/next.h"
#include "hooks/enter.h"
#include "vm/preexisting_threads.h"
#include "vm/vm.h"

typedef void *routine(void *argument);

/*
 * Ruby has at most three thread start routines. One wrapper for each avoids allocating a closure.
 */
enum { ROUTINES = 4 };

static _Atomic(routine *) routines[ROUTINES];

static void *run(unsigned number, void *argument)
{
    void *result = atomic_load(&routines[number])(argument);

    mw_vm_thread_ended = true;
    return result;
}

static void *run_0(void *argument)
{
    return run(0, argument);
}

static void *run_1(void *argument)
{
    return run(1, argument);
}

static void *run_2(void *argument)
{
    return run(2, argument);
}

static void *run_3(void *argument)
{
    return run(3, argument);
}

static routine *runner_for(routine *start)
{
    static routine *const runners[ROUTINES] = {run_0, run_1, run_2, run_3};

    for (unsigned i = 0; i < ROUTINES; i++) {
        routine *known = NULL;
        if (atomic_compare_exchange_strong(&routines[i], &known, start) || known == start)
            return runners[i];
    }
    return start;
}

MW_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, routine *start,
                             void *argument)
{
    mw_thread_is_ready();
    if (mw_is_tracking()) {
        /* Another library's atfork handler may start a thread before ours has run. */
        mw_fork_notice_before_thread();
        if (mw_vm_owns_code(start)) {
            mw_vm_expect_threads();
            start = runner_for(start);
        }
    }
    return mw_next.pthread_create(thread, attributes, start, argument);
}

static __typeof__(__cxa_thread_atexit_impl) add_destructor;
static struct mw_optional_hook hook = {"__cxa_thread_atexit_impl", add_destructor};

static int add_destructor(void (*destructor)(void *), void *argument, void *object)
{
    __typeof__(add_destructor) *next = MW_ACQUIRE(hook.next);
    int result = next(destructor, argument, object);

    if (!mw_vm_thread_ended && mw_thread_id() != getpid()) {
        uint8_t state = mw_suspend_hooks();

        next(mw_vm_mark_thread_ended, NULL, &mw_vm);
        mw_resume_hooks(state);
    }
    return result;
}

struct mw_optional_hooks mw_thread_exit_hooks(void)
{
    return (struct mw_optional_hooks){&hook, 1};
}
