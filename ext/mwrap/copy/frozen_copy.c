#include "copy/frozen_copy.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/libc.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "copy/copy.h"
#include "copy/freeze.h"

enum { STACK_SIZE = 256 * 1024 };

struct job {
    const struct mw_copy *handle;
    mw_frozen_copy_work *work;
    void *argument;
    struct mw_freeze freeze;
    char *stacks; /* the helper's, then the copy's */
    bool may_retry_with_permission;
    pid_t copy; /* 0 until it was tried */
    int error;
};

static int run_copy(void *argument)
{
    const struct job *job = argument;

    mw_copy_enter(job->handle, NULL);
    return job->work(&job->freeze, job->argument);
}

static void make_copy(struct job *job, int flags)
{
    job->copy = clone(run_copy, job->stacks + 2L * STACK_SIZE, flags, job);
    job->error = errno;
}

/* The helper shares the process's memory, so a clone of the helper is a copy of the process. */
static int run_helper(void *argument)
{
    struct job *job = argument;

    mw_freeze(&job->freeze);
    if (!job->freeze.was_forbidden || !job->may_retry_with_permission)
        make_copy(job, CLONE_PARENT);
    mw_thaw(&job->freeze);
    return 0;
}

static bool run_to_end(int (*start)(void *), int flags, struct job *job)
{
    pid_t pid = clone(start, job->stacks + STACK_SIZE, flags | CLONE_VFORK, job);
    int status = -1;

    return pid > 0 && syscall(SYS_wait4, pid, &status, __WALL, NULL) == pid && status == 0;
}

static int try_ptrace(void *unused)
{
    (void)unused;
    prctl(PR_SET_DUMPABLE, 0);
    ptrace(PTRACE_SEIZE, 0, 0, 0);
    return 0;
}

/*
 * A seccomp filter may kill the caller of ptrace, and older kernels then kill every process that
 * shares its memory. So try it in a throwaway child first.
 */
static bool may_call_ptrace(struct job *job)
{
    return prctl(PR_GET_SECCOMP) <= 0 || run_to_end(try_ptrace, 0, job);
}

static void copy_while_frozen(struct job *job)
{
    enum { SHARING = CLONE_VM | CLONE_FILES | CLONE_FS | CLONE_UNTRACED };

    job->may_retry_with_permission = true;
    run_to_end(run_helper, SHARING, job);
    if (job->copy || !job->freeze.was_forbidden)
        return;

    /* Under Yama, a child may trace its parent only if the parent allows it. */
    job->may_retry_with_permission = false;
    prctl(PR_SET_PTRACER, getpid());
    run_to_end(run_helper, SHARING, job);
    prctl(PR_SET_PTRACER, 0);
}

static pid_t make_best_copy(void *argument)
{
    struct job *job = argument;

    if (!job->stacks) {
        errno = ENOMEM;
        return -1;
    }
    if (mw_freeze_list_threads(&job->freeze, true) && job->freeze.has_all_threads &&
        MW_CAN_STOP_THREADS && may_call_ptrace(job))
        copy_while_frozen(job);
    if (!job->copy) {
        job->freeze.threads.length = 0;
        mw_freeze_list_threads(&job->freeze, true);
        make_copy(job, 0);
    }
    errno = job->error;
    return job->copy;
}

bool mw_frozen_copy_start(struct mw_copy *copy, uint64_t needed, mw_frozen_copy_work *work,
                          void *argument)
{
    struct job job = {copy,
                      work,
                      argument,
                      {mw_proc_open("/proc/self/task"), mw_thread_id()},
                      mw_memory_map(2L * STACK_SIZE)};
    pid_t pid = mw_copy_start(copy, needed, make_best_copy, &job);

    mw_proc_close(job.freeze.tasks);
    mw_buffer_release(&job.freeze.threads);
    if (job.stacks)
        mw_memory_unmap(job.stacks, 2L * STACK_SIZE);
    return pid > 0;
}
