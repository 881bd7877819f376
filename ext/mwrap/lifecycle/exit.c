#include "lifecycle/exit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/next.h"
#include "base/say.h"
#include "base/settings.h"
#include "control/server.h"
#include "ledger/sites.h"
#include "ledger/tally.h"
#include "ledger/verify.h"
#include "scan/scan.h"
#include "snapshot/archive.h"
#include "snapshot/dump.h"
#include "snapshot/summary.h"
#include "trace/recorder.h"
#include "vm/features.h"
#include "vm/vm.h"

static _Atomic bool program_loaded_mwrap;
static struct mw_summary summary;
static bool captured;

void mw_exit_allow_summary(bool allows)
{
    program_loaded_mwrap = !allows;
}

static bool wants_scan(void)
{
    return mw_settings.options.leaks[0] &&
           (mw_is_launched_process() || mw_vm.phase > MW_VM_BOOT_QUEUED);
}

/* For `mwrap leaks -- COMMAND`, which reads the *.found and *.failed files of that folder. */
static void write_scan(bool from_exit)
{
    static char path[PATH_MAX + 64];
    struct mw_scan scan = {.peeks = mw_settings.options.peek,
                           .from_exit = from_exit,
                           .copy.is_forced = mw_settings.options.force};
    struct mw_buffer findings = {0};
    bool found = mw_scan_run(&scan, &findings);

    snprintf(path, sizeof(path), "%s/%ld-%lu.%s", mw_settings.options.leaks, (long)getpid(),
             (unsigned long)mw_settings.started, found ? "found" : "failed");

    int error = found ? mw_write_new_file(path, 0600, findings.bytes, findings.length)
                      : mw_write_new_file(path, 0600, scan.copy.problem, strlen(scan.copy.problem));
    if (error)
        mw_say("could not write the leak scan to %.600s: %s", path, strerror(error));
    mw_buffer_release(&findings);
}

static bool wants_summary(void)
{
    return mw_is_launched_process() && !mw_dump_was_asked_for() && !mw_settings.options.out[0] &&
           !mw_settings.options.trace[0] && !wants_scan() && !program_loaded_mwrap;
}

bool mw_exit_wants_live_blocks(void)
{
    return wants_summary() || mw_archive_is_on() || wants_scan();
}

void mw_exit_capture(void)
{
    uint8_t state = mw_suspend_hooks();

    if (wants_summary())
        mw_summary_take(&summary);
    if (mw_archive_is_on())
        mw_archive_write("exit");
    if (wants_scan())
        write_scan(false);
    captured = true;
    mw_resume_hooks(state);
}

static void dump_to_path(void)
{
    static char path[PATH_MAX];
    int error = ENAMETOOLONG;

    if (mw_settings_path(path, sizeof(path), mw_settings.options.dump_path)) {
        /* O_NONBLOCK, or a FIFO with no reader would hang the exit. */
        int fd =
            open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
        error = fd < 0 ? errno : mw_dump_write(fd, &mw_settings.options);
        if (fd >= 0 && close(fd) != 0 && !error)
            error = errno;
    }
    if (error)
        mw_say("could not write the dump to %.600s: %s", mw_settings.options.dump_path,
               strerror(error));
}

static void dump_to_descriptor(void)
{
    int fd = (int)mw_settings.options.dump_fd;

    if (mw_descriptor_is_safe(fd, mw_settings.dump_file)) {
        int error = mw_dump_write(fd, &mw_settings.options);
        if (error)
            mw_say("could not write the dump to descriptor %d: %s", fd, strerror(error));
    } else if (mw_is_launched_process() || !mw_settings.launched_pid) {
        mw_say("could not write the dump: descriptor %d is closed, or is now another file. "
               "Use dump_path instead.",
               fd);
    }
}

/*
 * exit flushes stdio only after destructors, so the program's output would follow ours. The lock is
 * only tried, since a thread may be stuck in stdio.
 */
static void flush_program_output(void)
{
    if (ftrylockfile(stdout) == 0) {
        fflush_unlocked(stdout);
        funlockfile(stdout);
    }
}

static void say_what_was_dropped(void)
{
    struct mw_dropped dropped = mw_tally_dropped();

    if (dropped.blocks > 0)
        mw_say("the ledger ran out of memory and dropped %" PRIu64 " blocks (%" PRIu64
               " bytes); live figures leave them out",
               dropped.blocks, dropped.bytes);
}

static void write_output(void)
{
    if (mw_archive_is_on() && !captured)
        mw_archive_write("exit");
    if (wants_scan() && !captured)
        write_scan(true);
    if (mw_dump_was_asked_for() || wants_summary())
        flush_program_output();
    else if (!program_loaded_mwrap)
        return;

    if (mw_settings.options.dump_path[0]) {
        dump_to_path();
    } else if (mw_settings.options.dump_fd >= 0) {
        dump_to_descriptor();
    } else if (wants_summary()) {
        if (!captured)
            mw_summary_take(&summary);
        mw_summary_print(&summary, captured);
        if (mw_settings.options.stack > 1 || mw_settings.options.native)
            mw_say("to see the stacks, add --out DIR and then run `mwrap report DIR --by stack`");
    }
    /* This goes to standard error, because the dump's format has no place for it. */
    if (mw_dump_was_asked_for() && mw_settings.options.sample && mw_is_launched_process())
        mw_say("the dump's figures are estimates, from sampling");
    if (mw_settings.options.dump_heap & (MW_DUMP_PAGE_STATS | MW_DUMP_LIVE_PAGES) &&
        mw_dump_was_asked_for() && mw_why_off(MW_FEATURE_PAGES))
        mw_say("the dump may lack Ruby's heap pages, because %s", mw_why_off(MW_FEATURE_PAGES));
    say_what_was_dropped();
    if (mw_bypasses[0] && (wants_summary() || mw_dump_was_asked_for()))
        mw_say("the program called %s, which mwrap does not track, so the figures may miss blocks "
               "or frees",
               mw_bypasses[0]);
}

static void say_how_to_replay(void)
{
    static char folder[PATH_MAX];

    if (!mw_is_launched_process() || mw_dump_was_asked_for() ||
        !mw_settings_path(folder, sizeof(folder), mw_settings.options.trace))
        return;
    flush_program_output();
    mw_say("to compare allocators on the recorded calls, run `mwrap replay %.800s`", folder);
}

__attribute__((destructor)) void mw_exit_write(void)
{
    static atomic_flag finished = ATOMIC_FLAG_INIT;

    if (mw_copies_end())
        mw_copies_allow();
    /*
     * If the thread is busy, it is exiting from a signal handler, and may hold a lock of the
     * ledger.
     */
    if (!mw_is_recording() || mw_thread_state == MW_THREAD_BUSY ||
        atomic_flag_test_and_set(&finished))
        return;

    int saved_errno = errno;
    uint8_t state = mw_suspend_hooks();
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    mw_ledger_verify();
    mw_control_remove_file();
    if (mw_recorder_finish())
        say_how_to_replay();
    write_output();
    pthread_setcancelstate(cancel_state, NULL);
    mw_resume_hooks(state);
    errno = saved_errno;
}
