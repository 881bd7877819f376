#include "control/vm_requests.h"

#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/own_thread.h"
#include "control/heap_stream.h"
#include "vm/gc.h"
#include "vm/heap_usage.h"
#include "vm/object_tracing.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

enum { FIRST_NAP_MICROSECONDS = 2000, LONGEST_NAP_MICROSECONDS = 100000 };

static _Atomic unsigned asked;
static _Atomic unsigned running;
static _Atomic bool is_open;
static sem_t doorbell;
static pthread_t caller;
static mw_process opened_in;
static void (*stop_tracking)(void);
static void (*rubys_signal_handler)(int signal);

static void find_signal_handler(void)
{
    /* Ruby handles these alike, whether or not the program traps them. */
    static const int signals[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGHUP, SIGQUIT, SIGTERM, SIGINT};

    for (size_t i = 0; !rubys_signal_handler && i < MW_COUNT(signals); i++) {
        struct sigaction action;

        if (sigaction(signals[i], NULL, &action) == 0 &&
            mw_vm_owns_code((const void *)action.sa_handler))
            rubys_signal_handler = action.sa_handler;
    }
}

/*
 * A postponed job does not wake an idle Ruby, and a signal does. No program can trap SIGSTOP, so
 * the main thread finds nothing to run for it, does the job, and goes back to its wait.
 */
static void get_attention(bool by_waking)
{
    if (!mw_vm_begin_visit())
        return;
    mw_vm_queue_job();
    if (by_waking && rubys_signal_handler)
        rubys_signal_handler(SIGSTOP);
    mw_vm_end_visit();
}

/* Not the control thread's work: Ruby's handler writes to one of the program's descriptors. */
static void call_ruby(void)
{
    while (is_open) {
        sem_wait(&doorbell);
        for (unsigned nap = FIRST_NAP_MICROSECONDS; asked && is_open;
             nap = MW_MIN(2 * nap, LONGEST_NAP_MICROSECONDS)) {
            get_attention(nap > FIRST_NAP_MICROSECONDS);
            usleep(nap);
        }
    }
}

int mw_errands_open(void)
{
    if (is_open && opened_in == mw_this_process())
        return 0;
    find_signal_handler();
    asked = running = 0;
    sem_init(&doorbell, 0, 0);
    opened_in = mw_this_process();
    is_open = true;

    int error = mw_own_thread_start(&caller, call_ruby);
    is_open = !error;
    return error;
}

void mw_errands_close(void)
{
    if (atomic_exchange(&is_open, false) && opened_in == mw_this_process()) {
        sem_post(&doorbell);
        pthread_join(caller, NULL);
    }
}

void mw_errands_ask(unsigned errands)
{
    asked |= errands;
    sem_post(&doorbell);
}

void mw_errands_withdraw(unsigned errands)
{
    asked &= ~errands;
}

bool mw_errands_are_done(unsigned errands)
{
    return !(asked & errands) && !(running & errands);
}

static VALUE run_each(VALUE errands)
{
    if (errands & MW_ERRAND_COLLECT)
        mw_collect_garbage();
    if (errands & MW_ERRAND_MEASURE)
        mw_objects_measure_for_next_snapshot();
    mw_gc_stats_refresh();
    if (errands & MW_ERRAND_TRACE_OBJECTS)
        mw_object_tracing_set(true);
    if (errands & (MW_ERRAND_UNTRACE_OBJECTS | MW_ERRAND_STOP))
        mw_object_tracing_set(false);
    if (errands & MW_ERRAND_DUMP_HEAP)
        mw_heap_stream_start();
    if (errands & MW_ERRAND_STOP)
        stop_tracking();
    return Qnil;
}

static VALUE mark_done(VALUE errands)
{
    running &= ~(unsigned)errands;
    return Qnil;
}

void mw_errands_run(void (*stop)(void))
{
    unsigned errands = asked;

    if (!errands || opened_in != mw_this_process())
        return;
    stop_tracking = stop;
    running |= errands;
    asked &= ~errands;
    rb_ensure(run_each, errands, mark_done, errands);
}
