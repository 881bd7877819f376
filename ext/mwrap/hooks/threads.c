/*
 * Ruby leaves a finished thread's thread-local pointers dangling, and thread-local destructors
 * allocate after that. The hook marks the moment when Ruby is done with one of its threads.
 */
#include <pthread.h>

#include "hooks/guard.h"
#include "hooks/next.h"
#include "ledger/lock.h"
#include "vm/vm.h"

typedef void *routine(void *argument);

/* Ruby has three start routines at most. A runner for each spares allocating a closure. */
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
        mw_lock_notice_fork();
        if (mw_vm_owns_code(start)) {
            mw_vm_expect_threads();
            start = runner_for(start);
        }
    }
    return mw_next.pthread_create(thread, attributes, start, argument);
}
