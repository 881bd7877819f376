#include "lifecycle/load.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/next.h"
#include "base/say.h"
#include "base/settings.h"
#include "hooks/direct.h"
#include "hooks/enter.h"
#include "hooks/operators.h"
#include "hooks/ruby_hooks.h"
#include "ledger/sampling.h"
#include "lifecycle/boot.h"
#include "trace/recorder.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

static char problem[MW_MESSAGE_SIZE];

/*
 * A wrapper ahead of mwrap may or may not pass its calls on, so the only sure test is to make one.
 */
static bool malloc_reaches_hooks(void)
{
    mw_thread_state = MW_THREAD_IN_NEW;
    mw_sample_gap = 0;

    void *block = mw_first.malloc(1);
    bool reached = mw_thread_state == MW_THREAD_READY;

    mw_thread_state = MW_THREAD_READY;
    mw_first.free(block);
    return reached;
}

static void describe_allocator_ahead(void)
{
    const char *path = mw_elf_find((const void *)mw_first.malloc).dlpi_name;

    if (path && !path[0])
        snprintf(problem, sizeof(problem),
                 "tracking is off: %.300s has its own malloc built in. Use a build that links "
                 "its allocator dynamically.",
                 program_invocation_name);
    else
        snprintf(problem, sizeof(problem),
                 "tracking is off: %.300s is ahead of mwrap.so and takes every malloc. Put "
                 "mwrap.so first in LD_PRELOAD, as the mwrap command does.",
                 path ? path : "another library");
}

/* If no malloc would reach the hooks, they are disabled. */
static void find_problem(void)
{
    if (!mw_thread_is_ready()) {
        snprintf(problem, sizeof(problem),
                 "tracking is off: there was no memory for the ledger. Raise `ulimit -v`.");
    } else if (!mw_is_own_address(mw_first.malloc) && !malloc_reaches_hooks()) {
        mw_disable_hooks();
        describe_allocator_ahead();
    } else if (mw_vm.phase == MW_VM_FOREIGN && mw_vm_interpreter()->path) {
        snprintf(problem, sizeof(problem),
                 "no Ruby lines: this Ruby does not export the symbols that mwrap starts by. Look "
                 "for a newer mwrap.");
    } else if (mw_vm.phase == MW_VM_FOREIGN) {
        snprintf(problem, sizeof(problem),
                 "no Ruby lines: this mwrap.so was built for Ruby %d.%d, and the program runs "
                 "Ruby %d.%d. Install the gem with that Ruby, and use its mwrap command.",
                 MW_RUBY_VERSION / 100, MW_RUBY_VERSION % 100, ruby_api_version[0],
                 ruby_api_version[1]);
    }
}

const char *mw_problem(void)
{
    return problem[0] ? problem : NULL;
}

void mw_problem_say(void)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;

    if (problem[0] && !atomic_flag_test_and_set(&said))
        mw_say("%s", problem);
}

static void warn_of_entry(const char *entry, size_t length, const char *reason, void *unused)
{
    (void)unused;
    mw_say("ignoring \"%.*s\" in MWRAP: it %s", (int)MW_MIN(length, 200), entry, reason);
}

/* MWRAP_LAUNCH is "PID", or "PID FD DEVICE INODE" with the file that dump_fd was at launch. */
static void read_environment(void)
{
    char *rest;

    mw_options_parse(&mw_settings.options, mw_environment_variable("MWRAP"), warn_of_entry, NULL);
    mw_settings.launched_pid = (pid_t)strtol(mw_environment_variable("MWRAP_LAUNCH"), &rest, 10);

    int fd = (int)mw_settings.options.dump_fd;
    if (fd > STDERR_FILENO && strtol(rest, &rest, 10) == fd) {
        mw_settings.dump_file.device = strtoull(rest, &rest, 10);
        mw_settings.dump_file.inode = strtoull(rest, &rest, 10);
        mw_settings.dump_file.open = true;
    } else {
        mw_settings.dump_file = mw_file_identity(fd);
    }
    if (mw_dump_was_asked_for() || mw_settings.options.trace[0] || mw_vm.phase >= MW_VM_STARTING)
        mw_settings_note_place();
}

/*
 * Whether to report a problem. A helper program that merely inherited the preload should stay
 * silent.
 */
static bool someone_expects_figures(void)
{
    bool is_our_ruby = mw_vm.phase >= MW_VM_STARTING;
    bool is_any_ruby = mw_vm.phase != MW_VM_ABSENT;

    return is_our_ruby || mw_is_launched_process() || (mw_settings.options.out[0] && is_any_ruby) ||
           (mw_dump_was_asked_for() && (is_any_ruby || !mw_settings.launched_pid));
}

static bool is_first_preloaded_copy(void)
{
    bool ruby_is_running = mw_has_ruby() && rb_cObject;
    return !ruby_is_running && mw_is_own_address(dlsym(RTLD_DEFAULT, "Init_mwrap"));
}

__attribute__((constructor)) static void on_load(void)
{
    int saved_errno = errno;

    mw_say_init();
    mw_vm.job = mw_run_job;
    mw_settings.preloaded = is_first_preloaded_copy();
    if (mw_settings.preloaded)
        find_problem();
    else
        mw_disable_hooks();

    uint8_t state = mw_suspend_hooks();
    mw_operators_resolve();
    mw_ruby_hooks_resolve();
    if (mw_is_tracking()) {
        mw_direct_hooks_for_next();
        mw_ruby_hooks_catch_direct_calls();
        mw_direct_hooks_set();
    }
    if (mw_settings.preloaded) {
        read_environment();
        if (mw_settings.options.trace[0] && mw_is_tracking())
            mw_recorder_prepare();
        mw_follow_forks();
        if (mw_vm.phase >= MW_VM_STARTING)
            mw_boot_prepare();
        if (someone_expects_figures())
            mw_problem_say();
    }
    mw_resume_hooks(state);
    errno = saved_errno;
}
