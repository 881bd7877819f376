#include "copy/ruby_copy.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/elf.h"
#include "base/guard.h"
#include "copy/safeguards.h"
#include "vm/object_tracing.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

enum { STACK_SIZE = 256 * 1024, PROBLEM_SIZE = 200 };

/* In shared memory: the host, the reaper and the copy all write to it. */
struct mw_copy_shared {
    _Atomic int is_forking;
    pid_t copy;
    int error;
    int status;
    char *stack;
    char problem[PROBLEM_SIZE];
    ucontext_t caller;
};

static const struct mw_ruby_copy *this_copy;
static volatile bool is_copy;

static _Noreturn void give_up(const char *what, const char *why)
{
    snprintf(this_copy->shared->problem, PROBLEM_SIZE, "%s: %s", what, why);
    syscall(SYS_exit_group, 1);
    __builtin_unreachable();
}

/* Otherwise a connection that the program closes would stay open until the dump ends. */
static void close_descriptors(int output)
{
    enum { MOST_NEEDED = 16, MOST_DESCRIPTORS = 1 << 20 };
    int needed[MOST_NEEDED];
    size_t count = 0;

    /*
     * Ruby aborts if one of its own descriptors is closed, so those are pointed at /dev/null
     * instead.
     */
    for (int fd = 0; fd < MOST_DESCRIPTORS && count < MOST_NEEDED; fd++) {
        if (fd != output && (fd <= STDERR_FILENO || rb_reserved_fd_p(fd)))
            needed[count++] = fd;
    }
    mw_close_all_but(output);
    for (int nothing = open("/dev/null", O_RDWR); nothing >= 0 && count > 0;)
        dup2(nothing, needed[--count]);
}

static void apply_safeguards(void)
{
    sigset_t faults;

    mw_copy_apply_safeguards("mwrap dump");
    /* Ruby's compaction uses these signals for its read barrier. */
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    sigprocmask(SIG_UNBLOCK, &faults, NULL);
}

static void *find_writer(void)
{
    char own[PATH_MAX];
    char path[PATH_MAX + 16];

    if (!mw_elf_own_folder(own))
        give_up("mwrap.so is no longer where it was", strerror(errno));
    snprintf(path, sizeof(path), "%s/mwrap_heap.so", own);

    void *library = dlopen(path, RTLD_LAZY);
    void *writer = library ? dlsym(library, "mwrap_heap_write") : NULL;
    if (!writer)
        give_up("cannot load mwrap_heap.so", dlerror());
    return writer;
}

void mw_ruby_copy_resume(void)
{
    if (!is_copy)
        return;

    int output = this_copy->open_output(this_copy);
    if (output < 0)
        give_up("there is nowhere to write to", strerror(errno));
    close_descriptors(output);
    apply_safeguards();

    bool (*write_dump)(int, long, void (*)(void), char *, size_t) = find_writer();
    bool is_whole = write_dump(output, this_copy->host, mw_objspace_load,
                               this_copy->shared->problem, PROBLEM_SIZE);
    syscall(SYS_exit_group, !is_whole);
}

/*
 * The dump is written from a postponed job, because Ruby runs no finalizer and no trap handler
 * there.
 */
static void become_copy(const struct mw_ruby_copy *copy)
{
    this_copy = copy;
    mw_tracking.is_paused = true;
    mw_vm.phase = MW_VM_ENDED;
    if (!copy->in_job) {
        mw_vm_queue_job();
        rb_thread_check_ints();
    }
    mw_ruby_copy_resume();
}

/*
 * The reaper shares the caller's memory and thread-local data, so its fork(3) acts as the caller's
 * own, and leaves the allocator's locks consistent. Once the caller resumes, the reaper must not
 * touch that data, not even errno.
 */
static int run_reaper(void *argument)
{
    struct mw_copy_shared *shared = argument;

    signal(SIGCHLD, SIG_DFL); /* if the program ignores SIGCHLD, wait4 would get no status */

    pid_t copy = fork();
    if (copy == 0) {
        is_copy = true;
        setcontext(&shared->caller);
    }
    shared->copy = copy;
    shared->error = errno;
    prctl(PR_SET_NAME, "mwrap reaper");
    mw_close_all_but(-1);
    shared->is_forking = false;
    syscall(SYS_futex, &shared->is_forking, FUTEX_WAKE, 1);
    if (copy > 0)
        syscall(SYS_wait4, copy, &shared->status, 0, NULL);
    return 0;
}

static void await_fork(struct mw_ruby_copy *copy)
{
    const struct timespec a_while = {.tv_sec = 1};

    while (copy->shared->is_forking && !mw_ruby_copy_has_ended(copy))
        syscall(SYS_futex, &copy->shared->is_forking, FUTEX_WAIT, true, &a_while);
    copy->pid = copy->shared->copy;
    errno = copy->shared->error;
}

static void *map(size_t size, int sharing)
{
    long address =
        syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    return address == -1 ? NULL : (void *)address;
}

/*
 * Like fork, this returns in both processes. Ruby must run on its own stack, so the copy jumps back
 * here from the reaper's.
 */
static MW_NOINLINE void fork_through_reaper(struct mw_ruby_copy *copy)
{
    struct mw_copy_shared *shared = copy->shared;

    shared->is_forking = true;
    shared->status = SIGKILL;
    getcontext(&shared->caller);
    if (is_copy)
        return;

    pid_t pid = clone(run_reaper, shared->stack + STACK_SIZE, CLONE_VM, shared);
    copy->reaper = MW_MAX(pid, 0);
    if (copy->reaper)
        await_fork(copy);
}

bool mw_ruby_copy_start(struct mw_ruby_copy *copy)
{
    sigset_t all;
    sigset_t old_mask;

    copy->host = getpid();
    copy->shared = map(sizeof(struct mw_copy_shared), MAP_SHARED);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old_mask);
    if (copy->shared && (copy->shared->stack = map(STACK_SIZE, MAP_PRIVATE)))
        fork_through_reaper(copy);
    if (is_copy)
        become_copy(copy);
    if (copy->pid <= 0)
        snprintf(copy->problem, sizeof(copy->problem), "could not fork to dump the heap: %s.",
                 strerror(errno));
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    return copy->pid > 0;
}

bool mw_ruby_copy_has_ended(struct mw_ruby_copy *copy)
{
    if (copy->reaper && syscall(SYS_wait4, copy->reaper, NULL, __WALL | WNOHANG, NULL) != 0)
        copy->reaper = 0;
    return !copy->reaper;
}

const char *mw_ruby_copy_close(struct mw_ruby_copy *copy)
{
    struct mw_copy_shared *shared = copy->shared;

    if (!mw_ruby_copy_has_ended(copy) && copy->pid > 0)
        kill(copy->pid, SIGKILL);
    while (!mw_ruby_copy_has_ended(copy))
        usleep(1000);
    if (shared && copy->pid > 0 && WIFSIGNALED(shared->status))
        snprintf(copy->problem, sizeof(copy->problem), "the heap dump was killed by signal %d.%s",
                 WTERMSIG(shared->status),
                 WTERMSIG(shared->status) == SIGKILL ? " It may have run out of memory." : "");
    else if (shared && copy->pid > 0 && shared->status)
        snprintf(copy->problem, sizeof(copy->problem), "the heap dump failed: %.*s.",
                 (int)strcspn(shared->problem, "\n"), shared->problem);
    if (shared && shared->stack)
        syscall(SYS_munmap, shared->stack, STACK_SIZE);
    if (shared)
        syscall(SYS_munmap, shared, sizeof(*shared));
    copy->shared = NULL;
    return copy->problem[0] ? copy->problem : NULL;
}
