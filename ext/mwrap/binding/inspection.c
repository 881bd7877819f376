/* The bytes behind Mwrap.leaks and Mwrap.memory. */
#include "binding/binding.h"
#include "hooks/guard.h"
#include "output/snapshot.h"
#include "scan/scan.h"
#include "vm/gc_stats.h"

enum { POLL_MICROSECONDS = 1000 };

struct job {
    struct mw_scan scan;
    struct mw_buffer findings;
};

static VALUE run_scan(VALUE argument)
{
    struct job *job = (struct job *)argument;
    uint8_t state = mw_suspend_hooks();
    bool succeeded = mw_scan_start(&job->scan);

    mw_resume_hooks(state);
    while (succeeded && !mw_scan_has_ended(&job->scan))
        rb_thread_wait_for((struct timeval){.tv_usec = POLL_MICROSECONDS});
    state = mw_suspend_hooks();
    succeeded = succeeded && mw_scan_collect(&job->scan, &job->findings);
    mw_resume_hooks(state);
    if (!succeeded)
        rb_raise(rb_path2class("Mwrap::ScanError"), "%s", job->scan.problem);
    return rb_str_new(job->findings.bytes, (long)job->findings.length);
}

static VALUE close_scan(VALUE argument)
{
    struct job *job = (struct job *)argument;
    uint8_t state = mw_suspend_hooks();

    mw_scan_close(&job->scan);
    mw_buffer_release(&job->findings);
    mw_resume_hooks(state);
    return Qnil;
}

static VALUE scan(int argc, VALUE *argv, VALUE self)
{
    (void)self;
    rb_check_arity(argc, 1, 2);

    struct job job = {
        .scan = {.peeks = RTEST(argv[0]), .may_miss = argc > 1 && RTEST(argv[1]), .result = -1}};
    return mw_is_recording() ? rb_ensure(run_scan, (VALUE)&job, close_scan, (VALUE)&job) : Qnil;
}

struct measurement {
    struct mw_objects *objects;
    struct mw_buffer snapshot;
};

static void *encode(void *argument)
{
    struct measurement *measurement = argument;
    uint8_t state = mw_suspend_hooks();

    mw_snapshot_encode_measured(&measurement->snapshot, "call", measurement->objects);
    mw_resume_hooks(state);
    return NULL;
}

static VALUE measure(VALUE argument)
{
    struct measurement *measurement = (struct measurement *)argument;

    measurement->objects = mw_objects_measure();
    mw_gc_stats_refresh();
    rb_thread_call_without_gvl(encode, measurement, NULL, NULL);
    if (measurement->snapshot.failed)
        rb_raise(rb_eNoMemError, "no memory for a snapshot");
    return rb_str_new(measurement->snapshot.bytes, (long)measurement->snapshot.length);
}

static VALUE close_measurement(VALUE argument)
{
    struct measurement *measurement = (struct measurement *)argument;
    uint8_t state = mw_suspend_hooks();

    mw_objects_release(measurement->objects);
    mw_buffer_release(&measurement->snapshot);
    mw_resume_hooks(state);
    return Qnil;
}

/* A snapshot with what a walk of Ruby's heap adds. */
static VALUE measured_snapshot(VALUE self)
{
    struct measurement measurement = {0};

    (void)self;
    if (!mw_is_recording())
        return Qnil;
    return rb_ensure(measure, (VALUE)&measurement, close_measurement, (VALUE)&measurement);
}

void mw_define_inspection(VALUE native)
{
    rb_define_singleton_method(native, "scan", scan, -1);
    rb_define_singleton_method(native, "measured_snapshot", measured_snapshot, 0);
}
