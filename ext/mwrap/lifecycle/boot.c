#include "lifecycle/boot.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/guard.h"
#include "base/say.h"
#include "base/settings.h"
#include "control/server.h"
#include "control/vm_requests.h"
#include "copy/ruby_copy.h"
#include "hooks/ruby_hooks.h"
#include "ledger/verify.h"
#include "lifecycle/exit.h"
#include "lifecycle/late_start.h"
#include "lifecycle/load_path.h"
#include "locate/locate.h"
#include "locate/unwind.h"
#include "objects/sampler.h"
#include "runs/measure.h"
#include "snapshot/archive.h"
#include "trace/recorder.h"
#include "trace/trace_hooks.h"
#include "vm/ending_threads.h"
#include "vm/features.h"
#include "vm/frames.h"
#include "vm/gc.h"
#include "vm/heap_usage.h"
#include "vm/library_folders.h"
#include "vm/loading.h"
#include "vm/object_tracing.h"
#include "vm/portable.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"
#include "watch/watch.h"

/* Registered before any at_exit block, so it runs after them all. */
static void after_exit_handlers(VALUE unused)
{
    (void)unused;
    if (!mw_exit_wants_live_blocks())
        return;
    mw_collect_garbage(true);
    rb_thread_check_ints(); /* runs the finalizer job that the GC queued */
    mw_gc_stats_refresh();
    if (mw_archive_is_on())
        mw_heap_usage_measure_for_next_snapshot();
    mw_exit_capture();
}

static void on_teardown(void *unused)
{
    (void)unused;
    mw_ending_threads_await();
    mw_vm_end();
}

/*
 * Ruby has flushed its output by now. This is the last chance to write, as Ruby may next kill
 * itself with the signal that ended it.
 */
static void after_teardown(ruby_vm_t *unused)
{
    (void)unused;
    mw_vm_end();
    mw_exit_write();
}

static void follow_exit(void)
{
    /*
     * Ruby frees this object after the last Ruby code has run, and before RUBY_FREE_AT_EXIT takes
     * the VM apart.
     */
    static const rb_data_type_t teardown_type = {
        .wrap_struct_name = "mwrap/teardown",
        .function = {.dfree = on_teardown},
    };

    mw_ending_threads_init();
    mw_vm_keep_object(rb_data_typed_object_wrap(0, &mw_vm, &teardown_type));
    rb_set_end_proc(after_exit_handlers, Qnil);
    ruby_vm_at_exit(after_teardown);
}

static VALUE join_ruby(VALUE unused)
{
    (void)unused;
    follow_exit();
    mw_vm_mark_main_ractor();
    if (mw_settings.preloaded)
        mw_load_path_extend();
    mw_library_folders_init();
    mw_frames_init();
    mw_loading_init();
    mw_features_check_gc();
    if (!mw_why_off(MW_FEATURE_HEAP))
        mw_gc_state_init();
    mw_features_check_frames();
    if (mw_why_off(MW_FEATURE_FRAMES))
        mw_portable_init();
    if (mw_vm_interpreter()->is_the_program)
        mw_ruby_hooks_put_before_program();
    mw_vm.phase = mw_why_off(MW_FEATURE_FRAMES) ? MW_VM_PORTABLE : MW_VM_FAST;
    return Qnil;
}

static VALUE start_sampler(VALUE unused)
{
    (void)unused;
    mw_sampler_start(mw_is_recording() ? mw_settings.options.objects : 0);
    return Qnil;
}

/* Returns NULL, or why objects cannot be traced. Either part may fail before Ruby has its core. */
static const char *watch_objects(int *sampler_raised)
{
    rb_protect(start_sampler, Qnil, sampler_raised);
    if (*sampler_raised)
        rb_set_errinfo(Qnil);
    return mw_settings.options.trace_objects ? mw_object_tracing_set(MW_TRACE_FOR_DUMPS, true)
                                             : NULL;
}

static void on_first_file(rb_event_flag_t event, VALUE data, VALUE self, ID method, VALUE owner)
{
    int raised = 0;

    (void)event, (void)data, (void)self, (void)method, (void)owner;
    rb_remove_event_hook(on_first_file);

    const char *problem = watch_objects(&raised);

    if (problem)
        mw_say("objects are not traced: %s.", problem);
}

void mw_boot_watch_objects(void)
{
    int raised = 0;

    if (watch_objects(&raised) || raised)
        rb_add_event_hook(on_first_file, RUBY_EVENT_SCRIPT_COMPILED, Qnil);
}

void mw_boot(void)
{
    static bool booted;
    enum mw_vm_phase phase = mw_vm.phase;
    int saved_errno = errno;
    int failed = 0;

    if (booted || (phase != MW_VM_STARTING && phase != MW_VM_BOOT_QUEUED))
        return;
    booted = true;
    mw_vm.phase = MW_VM_BOOT_QUEUED;
    rb_protect(join_ruby, Qnil, &failed);
    if (failed) {
        rb_set_errinfo(Qnil);
        mw_say("Ruby raised an error as mwrap started, so blocks are charged to C addresses "
               "instead of lines. Run `mwrap doctor`.");
    }
    if (mw_settings.preloaded)
        mw_boot_watch_objects();
    errno = saved_errno;
}

static bool wants_threads(void)
{
    return mw_vm_is_running() && (mw_settings_listens() || mw_is_tracing || mw_watch_is_wanted());
}

void mw_boot_start_threads(void)
{
    /* The threads read a copy of GC.stat, which the job keeps fresh. */
    mw_vm.wants_job_after_gc = wants_threads();
    if (!mw_vm.wants_job_after_gc)
        return;
    mw_gc_stats_refresh();
    mw_watch_start();
    mw_trace_start_flusher();
    if (mw_settings_listens())
        mw_control_start();
}

/* mwrap has a single postponed job, because Ruby has room for only 32 in a process. */
void mw_run_job(void *unused)
{
    int saved_errno = errno;

    (void)unused;
    mw_ruby_copy_resume();
    if (atomic_exchange(&mw_vm.job_has_chores, false)) {
        mw_boot();
        mw_boot_start_threads();
        mw_vm_requests_run(mw_late_stop);
    }
    mw_sampler_switch();
    mw_measure_collect_if_due();
    errno = saved_errno;
}

void mw_boot_prepare(void)
{
    static bool has_unwinder;

    if (mw_settings.options.every && !mw_settings.options.out[0])
        mw_say("ignoring \"every\" in MWRAP: it needs out:FOLDER as well");
    if (mw_depths.native && !has_unwinder && !(has_unwinder = mw_unwind_init()))
        mw_say(
            "no native stacks: neither libunwind nor libgcc_s is installed (Debian: libunwind8)");
}

static pid_t following_in;

/* The threads are started again by the job, so a child that goes on to exec never has any. */
static void in_forked_child(void)
{
    mw_fork_notice_by_pid();
    mw_control_close_inherited();
    mw_settings.started = mw_unix_milliseconds();
    mw_settings.forked_from = following_in;
    mw_settings.forked_at = MW_LOAD(mw_vm.generation);
    following_in = getpid();
    if (MW_DEBUG && mw_is_tracking() && mw_thread_state != MW_THREAD_BUSY) {
        uint8_t state = mw_suspend_hooks();

        mw_ledger_verify();
        mw_resume_hooks(state);
    }
    if (wants_threads() && !mw_vm_thread_ended && ruby_native_thread_p())
        mw_vm_queue_job();
}

void mw_follow_forks(void)
{
    following_in = getpid();
    pthread_atfork(NULL, NULL, in_forked_child);
}
