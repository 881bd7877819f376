#include "control/vm_requests.h"

#include <semaphore.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/own_thread.h"
#include "control/heap_stream.h"
#include "copy/exec.h"
#include "vm/gc.h"
#include "vm/heap_usage.h"
#include "vm/object_tracing.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"
#include "vm/waking.h"

enum { FIRST_SLEEP_MICROSECONDS = 2000, LONGEST_SLEEP_MICROSECONDS = 100000 };

_Atomic(const char *) mw_tracing_problem;

static _Atomic unsigned asked;
static _Atomic unsigned running;
static _Atomic bool is_open;
static sem_t wake_up;
static pthread_t waker;
static mw_process opened_in;
static void (*stop_tracking)(void);

static void queue_job(bool by_waking)
{
    if (!mw_vm_hold())
        return;
    mw_vm_queue_job();
    if (by_waking)
        mw_wake_ruby();
    mw_vm_release();
}

/*
 * This needs its own thread: Ruby's signal handler writes to one of the program's descriptors,
 * which the control thread does not have.
 */
static void wake_ruby_when_asked(void)
{
    while (is_open) {
        sem_wait(&wake_up);
        for (unsigned delay = FIRST_SLEEP_MICROSECONDS; asked && is_open;
             delay = MW_MIN(2 * delay, LONGEST_SLEEP_MICROSECONDS)) {
            queue_job(delay > FIRST_SLEEP_MICROSECONDS);
            usleep(delay);
        }
    }
}

int mw_vm_requests_open(void)
{
    if (is_open && opened_in == mw_this_process())
        return 0;
    mw_waking_init();
    asked = running = 0;
    sem_init(&wake_up, 0, 0);
    opened_in = mw_this_process();
    is_open = true;

    int error = mw_own_thread_start(&waker, wake_ruby_when_asked);
    is_open = !error;
    return error;
}

void mw_vm_requests_close(void)
{
    if (atomic_exchange(&is_open, false) && opened_in == mw_this_process()) {
        sem_post(&wake_up);
        pthread_join(waker, NULL);
    }
}

void mw_vm_requests_ask(unsigned requests)
{
    asked |= requests;
    sem_post(&wake_up);
}

void mw_vm_requests_withdraw(unsigned requests)
{
    asked &= ~requests;
}

bool mw_vm_requests_are_done(unsigned requests)
{
    return !(asked & requests) && !(running & requests);
}

static VALUE run_each(VALUE requests)
{
    if (requests & MW_VM_REQUESTS_OF_GC)
        mw_collect_garbage(requests & MW_VM_REQUEST_COLLECT);
    if (requests & MW_VM_REQUEST_MEASURE)
        mw_heap_usage_measure_for_next_snapshot();
    mw_gc_stats_refresh();
    if (requests & MW_VM_REQUEST_TRACE_OBJECTS)
        mw_tracing_problem = mw_object_tracing_set(MW_TRACE_FOR_DUMPS, true);
    if (requests & (MW_VM_REQUEST_UNTRACE_OBJECTS | MW_VM_REQUEST_STOP))
        mw_object_tracing_set(MW_TRACE_FOR_DUMPS, false);
    if (requests & MW_VM_REQUEST_DUMP_HEAP)
        mw_heap_stream_start();
    if (requests & MW_VM_REQUEST_PREPARE_SCAN)
        mw_end_copies_at_exec();
    if (requests & MW_VM_REQUEST_STOP)
        stop_tracking();
    return Qnil;
}

static VALUE mark_done(VALUE requests)
{
    running &= ~(unsigned)requests;
    return Qnil;
}

void mw_vm_requests_run(void (*stop)(void))
{
    unsigned requests = asked;

    if (!requests || opened_in != mw_this_process())
        return;
    /* Only the main Ractor can load objspace. The request stays, so the job is queued again. */
    if (!mw_vm_is_main_ractor())
        requests &= ~(unsigned)MW_VM_REQUEST_TRACE_OBJECTS;
    stop_tracking = stop;
    running |= requests;
    asked &= ~requests;
    rb_ensure(run_each, requests, mark_done, requests);
}
