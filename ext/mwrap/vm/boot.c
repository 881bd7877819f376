#include "vm/boot.h"

#include <errno.h>

#include "control/heap_copy.h"
#include "control/server.h"
#include "hooks/guard.h"
#include "hooks/gvl.h"
#include "output/say.h"
#include "process/archive.h"
#include "process/finish.h"
#include "process/launch.h"
#include "trace/recorder.h"
#include "trace/taps.h"
#include "vm/errands.h"
#include "vm/frames.h"
#include "vm/gc_stats.h"
#include "vm/interpreter.h"
#include "vm/load_path.h"
#include "vm/object_tracing.h"
#include "vm/objects_survey.h"
#include "vm/portable.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

static const char *portable_reason;

/* Registered before any at_exit block, so it runs after them all. */
static void after_exit_handlers(VALUE unused)
{
    (void)unused;
    if (!mw_finish_wants_live_blocks())
        return;
    mw_collect_garbage();
    rb_thread_check_ints(); /* runs the job that it left */
    mw_gc_stats_refresh();
    if (mw_archive_is_on())
        mw_objects_measure_for_next_snapshot();
    mw_finish_capture();
}

static void on_teardown(void *unused)
{
    (void)unused;
    mw_vm_end();
}

/* Ruby has flushed its output by now, and may next kill itself with the signal that ended it. */
static void after_teardown(ruby_vm_t *unused)
{
    (void)unused;
    mw_vm_end();
    mw_finish();
}

static void follow_exit(void)
{
    /* Ruby frees this after the last Ruby code, and before RUBY_FREE_AT_EXIT takes the VM apart. */
    static const rb_data_type_t teardown_type = {
        .wrap_struct_name = "mwrap/teardown",
        .function = {.dfree = on_teardown},
    };

    rb_gc_register_mark_object(rb_data_typed_object_wrap(0, &mw_vm, &teardown_type));
    rb_set_end_proc(after_exit_handlers, Qnil);
    ruby_vm_at_exit(after_teardown);
}

static VALUE join_ruby(VALUE unused)
{
    (void)unused;
    follow_exit();
    mw_vm_mark_main_ractor();
    if (mw_launch.preloaded)
        mw_load_path_extend();
    mw_frames_init();
    portable_reason =
        mw_launch.options.portable ? "MWRAP has locate:portable" : mw_layout_verify(&mw_vm.slots);
    if (portable_reason)
        mw_portable_init();
    if (mw_vm_interpreter()->is_the_program)
        mw_gvl_hooks_overtake_program();
    mw_vm.phase = portable_reason ? MW_VM_PORTABLE : MW_VM_FAST;
    return Qnil;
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
    if (mw_launch.options.trace_objects)
        mw_object_tracing_start_at_boot();
    errno = saved_errno;
}

static bool wants_threads(void)
{
    return mw_vm_is_running() && (mw_launch_listens() || mw_is_tracing ||
                                  (mw_launch.options.every && mw_archive_is_on()));
}

void mw_boot_start_threads(void)
{
    if (!wants_threads())
        return;
    mw_gc_stats_refresh();
    mw_archive_start_timer();
    mw_taps_start_flusher();
    if (mw_launch_listens())
        mw_control_start();
}

/* One job does all that is due, because Ruby has room for only 32 in a process. */
static void run_job(void *unused)
{
    int saved_errno = errno;

    (void)unused;
    mw_heap_copy_resume();
    mw_boot();
    mw_boot_start_threads();
    mw_errands_run();
    errno = saved_errno;
}

void mw_boot_queue(void)
{
#ifdef HAVE_RB_POSTPONED_JOB_PREREGISTER
#pragma weak rb_postponed_job_preregister
#pragma weak rb_postponed_job_trigger
    rb_postponed_job_handle_t job = rb_postponed_job_preregister(0, run_job, NULL);
    if (job != POSTPONED_JOB_HANDLE_INVALID)
        rb_postponed_job_trigger(job);
#else
    rb_postponed_job_register_one(0, run_job, NULL);
#endif
}

void mw_boot_notice_gc(void)
{
    if (wants_threads())
        mw_boot_queue();
}

void mw_boot_notice_fork(void)
{
    if (wants_threads() && !mw_vm_thread_ended && ruby_native_thread_p())
        mw_boot_queue();
}

const char *mw_boot_portable_reason(void)
{
    return portable_reason;
}
