/* The bytes behind Mwrap.leaks, .snapshot and .memory, and the copy behind Mwrap::Heap.dump. */
#include "base/elf.h"
#include "base/guard.h"
#include "binding/binding.h"
#include "copy/exec.h"
#include "copy/ruby_copy.h"
#include "ledger/registrations.h"
#include "scan/ledger_lines.h"
#include "scan/scan.h"
#include "snapshot/snapshot.h"
#include "vm/gc.h"
#include "vm/slots.h"

enum { SCAN_POLL_MICROSECONDS = 1000, DUMP_POLL_MICROSECONDS = 5000 };

struct job {
    struct mw_scan scan;
    struct mw_buffer findings;
};

static VALUE run_scan(VALUE argument)
{
    struct job *job = (struct job *)argument;
    VALUE scheduler = mw_scheduler_for_pauses();

    mw_end_copies_at_exec();

    uint8_t state = mw_suspend_hooks();
    bool succeeded = mw_scan_start(&job->scan);

    mw_resume_hooks(state);
    while (succeeded && !mw_scan_has_ended(&job->scan))
        mw_pause(scheduler, SCAN_POLL_MICROSECONDS);
    state = mw_suspend_hooks();
    succeeded = succeeded && mw_scan_collect(&job->scan, &job->findings);
    mw_resume_hooks(state);
    if (!succeeded)
        rb_raise(rb_path2class("Mwrap::ScanError"), "%s", job->scan.copy.problem);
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
    rb_check_arity(argc, 1, 3);

    struct job job = {.scan = {.peeks = RTEST(argv[0]),
                               .may_miss = argc > 1 && RTEST(argv[1]),
                               .copy.is_forced = argc > 2 && RTEST(argv[2])}};
    return mw_is_recording() ? rb_ensure(run_scan, (VALUE)&job, close_scan, (VALUE)&job) : Qnil;
}

struct snapshot {
    bool walks_heap;
    struct mw_heap_usage *heap;
    struct mw_buffer bytes;
};

static void *encode(void *argument)
{
    struct snapshot *snapshot = argument;
    uint8_t state = mw_suspend_hooks();

    if (snapshot->walks_heap)
        mw_snapshot_encode_measured(&snapshot->bytes, "call", snapshot->heap);
    else
        mw_snapshot_encode(&snapshot->bytes, "call", NULL);
    mw_resume_hooks(state);
    return NULL;
}

/* It encodes without the GVL, so that the program's other threads run on. */
static VALUE encode_to_string(VALUE argument)
{
    struct snapshot *snapshot = (struct snapshot *)argument;

    snapshot->heap = snapshot->walks_heap ? mw_heap_usage_measure() : NULL;
    mw_gc_stats_refresh();
    rb_thread_call_without_gvl(encode, snapshot, NULL, NULL);
    if (snapshot->bytes.failed)
        rb_raise(rb_eNoMemError, "no memory for a snapshot");
    return rb_str_new(snapshot->bytes.bytes, (long)snapshot->bytes.length);
}

static VALUE release_snapshot(VALUE argument)
{
    struct snapshot *snapshot = (struct snapshot *)argument;
    uint8_t state = mw_suspend_hooks();

    mw_heap_usage_release(snapshot->heap);
    mw_buffer_release(&snapshot->bytes);
    mw_resume_hooks(state);
    return Qnil;
}

static VALUE take_snapshot(VALUE walks_heap)
{
    struct snapshot snapshot = {RTEST(walks_heap)};

    return rb_ensure(encode_to_string, (VALUE)&snapshot, release_snapshot, (VALUE)&snapshot);
}

static VALUE plain_snapshot(VALUE self)
{
    (void)self;
    return mw_is_recording() ? mw_quietly(take_snapshot, Qfalse) : Qnil;
}

/* A snapshot with what a walk of Ruby's heap adds. */
static VALUE measured_snapshot(VALUE self)
{
    (void)self;
    return mw_is_recording() ? take_snapshot(Qtrue) : Qnil;
}

static int given_output(const struct mw_ruby_copy *dump, bool is_first)
{
    (void)is_first;
    return dump->output;
}

static VALUE run_copy(VALUE argument)
{
    struct mw_ruby_copy *dump = (struct mw_ruby_copy *)argument;
    VALUE scheduler = mw_scheduler_for_pauses();

    do {
        rb_thread_check_ints(); /* runs pending finalizers, so that the copy does not run them too
                                 */
        mw_ruby_copy_start(dump);
        while (!mw_copy_has_ended(&dump->copy))
            mw_pause(scheduler, DUMP_POLL_MICROSECONDS);
    } while (mw_ruby_copy_should_retry(dump));
    return Qnil;
}

static VALUE close_copy(VALUE copy)
{
    mw_ruby_copy_close((struct mw_ruby_copy *)copy);
    return Qnil;
}

/* Returns nil, or what went wrong. */
static VALUE dump_heap(VALUE self, VALUE fd, VALUE force, VALUE only_ledger_lines)
{
    struct mw_ruby_copy dump = {given_output, NUM2INT(fd), mw_write_ledger_lines,
                                RTEST(only_ledger_lines), .copy.is_forced = RTEST(force)};

    (void)self;
    rb_ensure(run_copy, (VALUE)&dump, close_copy, (VALUE)&dump);
    return dump.copy.problem[0] ? rb_filesystem_str_new_cstr(dump.copy.problem) : Qnil;
}

struct lookup {
    VALUE object;
    const void *caller;
};

static void match_object(uintptr_t object, const void *caller, void *argument)
{
    struct lookup *lookup = argument;

    if (object == lookup->object)
        lookup->caller = caller;
}

/* The path of the extension that has registered this object with the GC, or nil. */
static VALUE registrant(VALUE self, VALUE object)
{
    struct lookup lookup = {object};
    uint8_t state = mw_suspend_hooks();

    (void)self;
    if (mw_is_recording())
        mw_registrations_each(match_object, &lookup);
    mw_resume_hooks(state);

    const char *path = lookup.caller ? mw_elf_find(lookup.caller).dlpi_name : NULL;
    return path ? rb_filesystem_str_new_cstr(path) : Qnil;
}

static VALUE slot_size(VALUE self, VALUE object)
{
    (void)self;
    return SIZET2NUM(RB_SPECIAL_CONST_P(object) ? 0 : mw_slot_size(object));
}

void mw_define_inspection(VALUE native)
{
    rb_define_singleton_method(native, "scan", scan, -1);
    rb_define_singleton_method(native, "snapshot", plain_snapshot, 0);
    rb_define_singleton_method(native, "measured_snapshot", measured_snapshot, 0);
    rb_define_singleton_method(native, "dump_heap", dump_heap, 3);
    rb_define_singleton_method(native, "registrant", registrant, 1);
    rb_define_singleton_method(native, "slot_size", slot_size, 1);
}
