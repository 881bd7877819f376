#include "process/launch.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "hooks/clearing.h"
#include "hooks/guard.h"
#include "hooks/gvl.h"
#include "hooks/next.h"
#include "hooks/operators.h"
#include "ledger/lock.h"
#include "ledger/sampling.h"
#include "locate/locate.h"
#include "locate/unwind.h"
#include "output/say.h"
#include "process/problem.h"
#include "trace/recorder.h"
#include "trace/taps.h"
#include "vm/boot.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

struct mw_launch mw_launch;

/* Before libc has set `environ`, it lies after argc and argv, where the kernel put it. */
static char **environment(void)
{
    extern long *__libc_stack_end;

    return environ ? environ : (char **)(__libc_stack_end + 1 + *__libc_stack_end + 1);
}

/* Not getenv: a shell may define its own, which is not ready yet. */
static const char *variable(const char *name)
{
    size_t length = strlen(name);

    for (char **entry = environment(); *entry; entry++) {
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    }
    return "";
}

uint64_t mw_milliseconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void keep_quiet(const char *entry, size_t length, const char *reason, void *unused)
{
    (void)entry, (void)length, (void)reason, (void)unused;
}

static void begin_sampling(void)
{
    const struct mw_options *options = &mw_launch.options;

    snprintf(mw_launch.program, sizeof(mw_launch.program), "%s", program_invocation_name);
    mw_sampling_start(options->sample, options->seed
                                           ? options->seed
                                           : mw_hash_word(mw_launch.started, (uint64_t)getpid()));
}

static void set_depths(void)
{
    const struct mw_options *options = &mw_launch.options;
    unsigned lines = options->stack ? options->stack : options->sample ? MW_MAX_STACK : 1;

    /* A native stack is joined to the C method that the line called, so that must be kept too. */
    mw_depths = (struct mw_depths){lines > 1 || options->native ? lines : 0, options->native};
}

void mw_launch_configure(void)
{
    const struct mw_options *options = &mw_launch.options;

    mw_options_parse(&mw_launch.options, variable("MWRAP"), keep_quiet, NULL);
    mw_launch.started = mw_milliseconds_now();
    begin_sampling();
    if (options->leaks[0])
        mw_clear_all_blocks();
    else if (mw_vm.phase == MW_VM_STARTING && !options->sample && !options->trace[0])
        mw_clear_first_blocks();
    if (options->trace[0])
        mw_taps_install();
    if (mw_vm.phase != MW_VM_STARTING)
        return;
    set_depths();
    mw_pc_caches_init(mw_depths.ruby != 0);
}

bool mw_launch_path(char *path, size_t room, const char *pattern)
{
    bool is_relative = pattern[0] != '/' && mw_launch.folder[0];
    size_t length = is_relative ? (size_t)snprintf(path, room, "%s/", mw_launch.folder) : 0;

    return length < room && mw_expand_path(path + length, room - length, pattern, getpid());
}

static void complain(const char *entry, size_t length, const char *reason, void *unused)
{
    (void)unused;
    mw_say("ignoring \"%.*s\" in MWRAP: it %s", (int)MW_MIN(length, 200), entry, reason);
}

/* MWRAP_LAUNCH is "PID", or "PID FD DEVICE INODE" with the file that dump_fd was at launch. */
static void read_environment(void)
{
    char *rest;

    mw_options_parse(&mw_launch.options, variable("MWRAP"), complain, NULL);
    mw_launch.launched_pid = (pid_t)strtol(variable("MWRAP_LAUNCH"), &rest, 10);

    int fd = mw_launch.options.dump_fd;
    if (fd > STDERR_FILENO && strtol(rest, &rest, 10) == fd) {
        mw_launch.dump_file.device = strtoull(rest, &rest, 10);
        mw_launch.dump_file.inode = strtoull(rest, &rest, 10);
        mw_launch.dump_file.open = true;
    } else {
        mw_launch.dump_file = mw_file_identity(fd);
    }
    if ((mw_dump_was_asked_for() || mw_launch.options.trace[0] || mw_vm.phase >= MW_VM_STARTING) &&
        !getcwd(mw_launch.folder, sizeof(mw_launch.folder)))
        mw_launch.folder[0] = '\0';
}

/* A helper program that merely inherited the preload has nobody waiting for its figures. */
static bool someone_expects_figures(void)
{
    bool is_our_ruby = mw_vm.phase >= MW_VM_STARTING;
    bool is_any_ruby = mw_vm.phase != MW_VM_ABSENT;

    return is_our_ruby || mw_is_launched_process() || (mw_launch.options.out[0] && is_any_ruby) ||
           (mw_dump_was_asked_for() && (is_any_ruby || !mw_launch.launched_pid));
}

static void prepare_for_ruby(void)
{
    static bool has_unwinder;

    if (mw_launch.options.every && !mw_launch.options.out[0])
        mw_say("ignoring \"every\" in MWRAP: it needs out:FOLDER as well");
    if (mw_depths.native && !has_unwinder && !(has_unwinder = mw_unwind_init()))
        mw_say(
            "no native stacks: neither libunwind nor libgcc_s is installed (Debian: libunwind8)");
}

static void in_forked_child(void)
{
    mw_lock_notice_fork();
    mw_launch.started = mw_milliseconds_now();
    mw_boot_notice_fork();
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
    mw_launch.preloaded = is_first_preloaded_copy();
    if (mw_launch.preloaded)
        mw_problem_find();
    else
        mw_stand_down();

    uint8_t state = mw_suspend_hooks();
    mw_operators_resolve();
    mw_gvl_hooks_resolve();
    if (mw_launch.preloaded) {
        read_environment();
        if (mw_launch.options.trace[0] && mw_is_tracking())
            mw_recorder_prepare();
        pthread_atfork(NULL, NULL, in_forked_child);
        if (mw_vm.phase >= MW_VM_STARTING)
            prepare_for_ruby();
        if (someone_expects_figures())
            mw_problem_say();
    }
    mw_resume_hooks(state);
    errno = saved_errno;
}

const char *mw_launch_late(const char *text)
{
    static struct mw_options options;
    bool is_first = !mw_launch.started;

    mw_options_parse(&options, text, keep_quiet, NULL);
    /* Other threads have drawn their gaps. */
    if (!is_first && options.sample != mw_launch.options.sample)
        return "sampling stays as it was when tracking first started in this process";
    mw_launch.options = options;
    mw_launch.started = MW_MAX(mw_milliseconds_now(), mw_launch.started + 1);
    if (!getcwd(mw_launch.folder, sizeof(mw_launch.folder)))
        mw_launch.folder[0] = '\0';
    if (is_first) {
        begin_sampling();
        mw_pc_caches_init(false);
        pthread_atfork(NULL, NULL, in_forked_child);
    }
    set_depths();
    if (mw_depths.ruby)
        mw_pc_caches_add_frames();
    prepare_for_ruby();
    return NULL;
}

bool mw_launch_listens(void)
{
    unsigned listen = mw_launch.options.listen;

    return mw_is_recording() && (listen == MW_NOT_GIVEN ? mw_launch.launched_pid != 0 : listen);
}

bool mw_is_launched_process(void)
{
    return mw_launch.launched_pid == getpid();
}

bool mw_dump_was_asked_for(void)
{
    return mw_launch.options.dump_path[0] || mw_launch.options.dump_fd >= 0;
}
