#include "copy/frozen_copy.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "copy/freeze.h"

enum { STACK_SIZE = 256 * 1024 };

struct order {
    mw_copy_work *work;
    void *argument;
    struct mw_freeze freeze;
    char *stacks; /* the helper's, then the copy's */
    bool may_ask_for_leave;
    pid_t copy; /* 0 until it was tried */
    int error;
};

static int run_copy(void *argument)
{
    const struct order *order = argument;

    mw_fork_notice_by_pid();
    return order->work(&order->freeze, order->argument);
}

static void make_copy(struct order *order, int flags)
{
    order->copy = clone(run_copy, order->stacks + 2L * STACK_SIZE, flags, order);
    order->error = errno;
}

/* The helper shares the process's memory, so its copy is one of the process. */
static int run_helper(void *argument)
{
    struct order *order = argument;

    mw_freeze(&order->freeze);
    if (!order->freeze.was_forbidden || !order->may_ask_for_leave)
        make_copy(order, CLONE_PARENT);
    mw_thaw(&order->freeze);
    return 0;
}

static bool run_to_end(int (*start)(void *), int flags, struct order *order)
{
    pid_t pid = clone(start, order->stacks + STACK_SIZE, flags | CLONE_VFORK, order);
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

/* A seccomp filter may kill for it, and older kernels then kill all that share the memory. */
static bool may_call_ptrace(struct order *order)
{
    return prctl(PR_GET_SECCOMP) <= 0 || run_to_end(try_ptrace, 0, order);
}

static void copy_while_frozen(struct order *order)
{
    enum { SHARING = CLONE_VM | CLONE_FILES | CLONE_FS | CLONE_UNTRACED };

    order->may_ask_for_leave = true;
    run_to_end(run_helper, SHARING, order);
    if (order->copy || !order->freeze.was_forbidden)
        return;

    /* Yama lets a child trace its parent only by leave. */
    order->may_ask_for_leave = false;
    prctl(PR_SET_PTRACER, getpid());
    run_to_end(run_helper, SHARING, order);
    prctl(PR_SET_PTRACER, 0);
}

static void fill(struct order *order)
{
    if (mw_tasks_list(&order->freeze, true) && order->freeze.has_all_threads &&
        MW_CAN_STOP_THREADS && may_call_ptrace(order))
        copy_while_frozen(order);
    if (order->copy)
        return;
    order->freeze.threads.length = 0;
    mw_tasks_list(&order->freeze, true);
    make_copy(order, 0);
}

pid_t mw_copy_start(mw_copy_work *work, void *argument)
{
    /* Two helpers would each try to stop the thread that waits for the other. */
    static struct mw_lock lock;
    struct order order = {work, argument, .stacks = mw_memory_map(2L * STACK_SIZE)};
    sigset_t all;
    sigset_t old_mask;

    if (!order.stacks) {
        errno = ENOMEM;
        return -1;
    }
    order.freeze = (struct mw_freeze){mw_proc_open("/proc/self/task"), gettid()};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old_mask);
    mw_lock(&lock);
    fill(&order);
    mw_unlock(&lock);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    mw_proc_close(order.freeze.tasks);
    mw_buffer_release(&order.freeze.threads);
    mw_memory_unmap(order.stacks, 2L * STACK_SIZE);
    errno = order.error;
    return order.copy;
}
