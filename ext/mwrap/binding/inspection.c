/* The bytes behind Mwrap.leaks. */
#include "binding/binding.h"
#include "hooks/guard.h"
#include "scan/scan.h"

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

static VALUE scan(VALUE self, VALUE peeks)
{
    struct job job = {.scan = {.peeks = RTEST(peeks), .result = -1}};

    (void)self;
    return mw_is_tracking() ? rb_ensure(run_scan, (VALUE)&job, close_scan, (VALUE)&job) : Qnil;
}

void mw_define_inspection(VALUE native)
{
    rb_define_singleton_method(native, "scan", scan, 1);
}
