#include "copy/copy.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/guard.h"
#include "base/libc.h"
#include "base/lock.h"
#include "base/procfs.h"

enum { MAX_COPIES = 256, MEGABYTE = 1000000, LEAST_RESERVE = 16 << 20, KILL_MILLISECONDS = 3000 };
enum { POLL_MICROSECONDS = 200 };

/* The copies are listed here, so that an exec on any thread can find them. */
struct mw_copy_slot {
    bool is_taken;
    bool was_cut_short; /* by an exec or by exit */
    pid_t pid;          /* 0 once it is reaped */
    int status;
};

/* It also keeps two frozen copies apart: each one's helper would stop the other's caller. */
static struct mw_lock lock;
static struct mw_copy_slot slots[MAX_COPIES];
static _Atomic mw_process slots_owner;
static _Atomic pid_t ending_thread; /* one exec function may call another */

static bool is_reaped(struct mw_copy_slot *slot)
{
    if (slot->pid && syscall(SYS_wait4, slot->pid, &slot->status, __WALL | WNOHANG, NULL) != 0)
        slot->pid = 0;
    return !slot->pid;
}

/* A copy that is stuck in the kernel stays listed, and is reaped by a later start. */
static void kill_and_reap(struct mw_copy_slot *slot)
{
    uint64_t deadline = mw_milliseconds() + KILL_MILLISECONDS;

    if (!is_reaped(slot))
        kill(slot->pid, SIGKILL);
    while (!is_reaped(slot) && mw_milliseconds() < deadline)
        mw_sleep_microseconds(POLL_MICROSECONDS);
}

static struct mw_copy_slot *take_slot(void)
{
    if (atomic_exchange(&slots_owner, mw_this_process()) != mw_this_process())
        memset(slots, 0, sizeof(slots));
    for (struct mw_copy_slot *slot = slots; slot < slots + MAX_COPIES; slot++) {
        if (!slot->is_taken && is_reaped(slot)) {
            *slot = (struct mw_copy_slot){.is_taken = true, .status = SIGKILL};
            return slot;
        }
    }
    return NULL;
}

/* After unshare(CLONE_NEWPID), the copy would be that namespace's init, and its end would close it.
 */
static bool children_are_in_another_pid_namespace(void)
{
    char own[64] = "";
    char childrens[64] = "";
    struct stat link;

    return lstat("/proc/thread-self/ns/pid_for_children", &link) == 0 &&
           readlink("/proc/thread-self/ns/pid", own, sizeof(own) - 1) > 0 &&
           (readlink("/proc/thread-self/ns/pid_for_children", childrens, sizeof(childrens) - 1) <
                0 ||
            strcmp(own, childrens) != 0);
}

static bool has_room(struct mw_copy *copy, uint64_t needed)
{
    enum { BYTES_PER_PAGE_TABLE_BYTE = 256 };

    mw_cgroup_find(&copy->cgroup);

    uint64_t room = mw_cgroup_room(&copy->cgroup, UINT64_MAX);
    uint64_t reserve = LEAST_RESERVE + copy->cgroup.limit / 100;

    needed += mw_proc_rss() / BYTES_PER_PAGE_TABLE_BYTE + reserve;
    copy->reserve = MW_MIN(reserve, room / 2 + 1);
    if (needed <= room || copy->is_forced)
        return true;
    snprintf(copy->problem, sizeof(copy->problem),
             "%s needs about %" PRIu64 " MB, and the container has %" PRIu64
             " MB left of its %" PRIu64
             " MB. Raise its limit, or try anyway with --force (force: true from Ruby).",
             copy->kind->work, needed / MEGABYTE, room / MEGABYTE, copy->cgroup.limit / MEGABYTE);
    return false;
}

pid_t mw_copy_start(struct mw_copy *copy, uint64_t needed, pid_t (*make)(void *), void *argument)
{
    sigset_t all;
    sigset_t old_mask;

    copy->slot = NULL;
    copy->problem[0] = '\0';
    copy->host = getpid();
    if (!copy->deadline)
        copy->deadline = mw_milliseconds() + copy->kind->timeout_milliseconds;
    if (children_are_in_another_pid_namespace()) {
        snprintf(copy->problem, sizeof(copy->problem),
                 "%s cannot copy a process that puts its children in a new pid namespace.",
                 copy->kind->work);
        return -1;
    }
    if (!has_room(copy, needed))
        return -1;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old_mask);
    mw_lock(&lock);
    copy->slot = take_slot();

    pid_t pid = copy->slot ? make(argument) : -1;
    if (pid == 0)
        return 0;
    if (pid > 0)
        copy->pid = copy->slot->pid = pid;
    else
        snprintf(copy->problem, sizeof(copy->problem),
                 "%s could not make a copy of the process: %s.", copy->kind->work,
                 copy->slot ? strerror(errno) : "there are too many already");
    mw_unlock(&lock);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    return pid;
}

/* In a child that the program forked meanwhile, the copy is the parent's to end. */
static bool lock_slot(const struct mw_copy *copy)
{
    if (!copy->slot || copy->host != getpid())
        return false;
    mw_probe_stack();
    mw_lock(&lock);
    return true;
}

bool mw_copy_has_ended(struct mw_copy *copy)
{
    if (!lock_slot(copy))
        return true;

    bool has_ended = is_reaped(copy->slot);
    mw_unlock(&lock);
    return has_ended || mw_milliseconds() >= copy->deadline;
}

static void explain(struct mw_copy *copy)
{
    const char *work = copy->kind->work;
    int exit_status = WIFEXITED(copy->status) ? WEXITSTATUS(copy->status) : 0;
    int signal = WIFSIGNALED(copy->status) ? WTERMSIG(copy->status) : 0;

    if (signal && mw_milliseconds() >= copy->deadline)
        snprintf(copy->problem, sizeof(copy->problem), "%s took over %s.", work,
                 copy->kind->timeout);
    else if (signal)
        snprintf(copy->problem, sizeof(copy->problem), "%s was killed by signal %d.%s", work,
                 signal, signal == SIGKILL ? " It may have run out of memory." : "");
    else if (exit_status == MW_COPY_OUT_OF_ROOM)
        snprintf(copy->problem, sizeof(copy->problem),
                 "%s was ended, because the container had less than %" PRIu64
                 " MB left of its %" PRIu64 " MB. Raise its limit.",
                 work, copy->reserve / MEGABYTE + 1, copy->cgroup.limit / MEGABYTE);
    else if (exit_status == MW_COPY_SILENT)
        snprintf(copy->problem, sizeof(copy->problem), "%s wrote nothing for five minutes.", work);
    else if (exit_status == MW_COPY_STUCK)
        snprintf(copy->problem, sizeof(copy->problem),
                 "%s made no progress: it waits for a lock that another thread held as the process "
                 "was copied. Try again when the process is less busy.",
                 work);
}

void mw_copy_close(struct mw_copy *copy)
{
    if (!copy->slot)
        return;
    copy->status = SIGKILL;
    if (lock_slot(copy)) {
        kill_and_reap(copy->slot);
        copy->status = copy->slot->status;
        if (copy->slot->was_cut_short)
            snprintf(copy->problem, sizeof(copy->problem),
                     "%s was ended, because the program called exec or exit.", copy->kind->work);
        copy->slot->is_taken = false;
        mw_unlock(&lock);
    }
    if (!copy->problem[0])
        explain(copy);
    copy->slot = NULL;
}

/* The wait for the lock is bounded, because this may be in a signal handler that interrupted its
 * holder. */
bool mw_copies_end(void)
{
    if (slots_owner != mw_this_process() || ending_thread == mw_thread_id())
        return false;
    for (uint64_t deadline = mw_milliseconds() + KILL_MILLISECONDS; !mw_try_lock(&lock);
         mw_sleep_microseconds(POLL_MICROSECONDS)) {
        if (mw_milliseconds() > deadline)
            return false;
    }
    for (size_t i = 0; i < MAX_COPIES; i++) {
        slots[i].was_cut_short |= !is_reaped(&slots[i]);
        kill_and_reap(&slots[i]);
    }
    ending_thread = mw_thread_id();
    return true;
}

void mw_copies_allow(void)
{
    ending_thread = 0;
    mw_unlock(&lock);
}
