#include "copy/freeze.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/guard.h"

enum { STOP_MICROSECONDS = 50000, POLL_MICROSECONDS = 20, ROUNDS_BEFORE_ALL_RUN = 8 };
enum { THAW_MICROSECONDS = 2000000, ROOM_FOR_NEW_THREADS = 64 };

struct listing {
    struct mw_freeze *freeze;
    bool may_grow;
    size_t known; /* how many threads were listed before */
    size_t next; /* the kernel keeps their order, so each search goes on where the last one ended */
    bool has_caller;
    bool had_room;
};

static void list_thread(const char *name, void *argument)
{
    struct listing *listing = argument;
    struct mw_buffer *threads = &listing->freeze->threads;
    struct mw_frozen_thread thread = {(pid_t)strtol(name, NULL, 10)};

    listing->has_caller |= thread.id == listing->freeze->caller;
    if (!thread.id || thread.id == listing->freeze->caller)
        return;
    for (size_t tries = 0; tries < listing->known; tries++) {
        if (((struct mw_frozen_thread *)threads->bytes)[listing->next++ % listing->known].id ==
            thread.id)
            return;
    }

    bool fits = listing->may_grow || threads->capacity - threads->length > sizeof(thread);
    if (fits)
        mw_buffer_add(threads, &thread, sizeof(thread));
    listing->had_room &= fits && !threads->failed;
}

bool mw_freeze_list_threads(struct mw_freeze *freeze, bool may_grow)
{
    struct listing listing = {freeze, may_grow, .had_room = true};

    mw_frozen_threads(freeze, &listing.known);
    mw_each_name_in(freeze->tasks, list_thread, &listing);
    /* If the caller is missing, the folder is not open, or its ids are of another namespace. */
    freeze->has_all_threads = listing.has_caller && listing.had_room;
    return freeze->threads.length > listing.known * sizeof(struct mw_frozen_thread);
}

/* Stopping such a call makes it return with part of its bytes, which programs rarely expect. */
static bool is_in_a_transfer(const struct mw_freeze *freeze, pid_t id)
{
    struct mw_call call = mw_blocked_call(freeze->tasks, id);

    switch (call.number) {
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_recvmmsg:
        return true;
    case SYS_recvfrom:
        return call.arguments[3] & MSG_WAITALL;
    case SYS_recvmsg:
        return call.arguments[2] & MSG_WAITALL;
    default:
        return false;
    }
}

static void seize(struct mw_freeze *freeze, struct mw_frozen_thread *thread)
{
    if (is_in_a_transfer(freeze, thread->id))
        return;
    if (ptrace(PTRACE_SEIZE, thread->id, 0, 0) == 0)
        thread->state = MW_RUNNING;
    else if (errno == ESRCH)
        thread->state = MW_GONE;
    else
        freeze->was_forbidden = true;
}

static bool read_register_set(pid_t id, int set, void *registers, size_t size)
{
    return ptrace(PTRACE_GETREGSET, id, (long)set, &(struct iovec){registers, size}) == 0;
}

static bool was_waiting(const struct mw_frozen_thread *thread)
{
    return mw_restart_is_needed(&thread->restart, &thread->registers);
}

static void read_registers(struct mw_frozen_thread *thread)
{
    struct mw_registers *all = &thread->registers;

    if (!read_register_set(thread->id, NT_PRSTATUS, &all->general, sizeof(all->general))) {
        thread->state = MW_GONE;
        return;
    }
    read_register_set(thread->id, NT_PRFPREG, &all->vector, sizeof(all->vector));
#ifdef __aarch64__
    read_register_set(thread->id, NT_ARM_TLS, &all->thread_pointer, sizeof(all->thread_pointer));
#endif
    if (was_waiting(thread))
        mw_restart_at_stop(thread->id, all);
}

static void interrupt(const struct mw_freeze *freeze, struct mw_frozen_thread *thread)
{
    mw_restart_prepare(&thread->restart, freeze->tasks, thread->id);
    ptrace(PTRACE_INTERRUPT, thread->id, 0, 0);
}

/* `request` is PTRACE_CONT or PTRACE_DETACH. */
static void resume(const struct mw_freeze *freeze, const struct mw_frozen_thread *thread,
                   int request)
{
    if (was_waiting(thread))
        mw_restart_at_resume(&thread->restart, freeze->tasks, thread->id, &thread->registers,
                             thread->signal);
    ptrace(request, thread->id, 0, thread->signal);
}

static void await_stop(struct mw_frozen_thread *thread, uint64_t deadline)
{
    int status = 0;
    long found;

    while ((found = syscall(SYS_wait4, thread->id, &status, __WALL | WNOHANG, NULL)) == 0) {
        if (mw_microseconds() > deadline)
            return;
        mw_sleep_microseconds(POLL_MICROSECONDS);
    }
    thread->state = found > 0 && WIFSTOPPED(status) ? MW_STOPPED : MW_GONE;
    thread->signal = status >> 16 ? 0 : WSTOPSIG(status);
    if (thread->state == MW_STOPPED)
        read_registers(thread);
}

static bool is_busy(const struct mw_frozen_thread *thread)
{
    ptrdiff_t offset = (const char *)&mw_thread_state - mw_thread_pointer();

    if (thread->state != MW_STOPPED)
        return false;

    /*
     * Read with ptrace, which cannot fault: the thread may not be glibc's, and so may have no
     * thread-local storage.
     */
    errno = 0;
    long word =
        ptrace(PTRACE_PEEKDATA, thread->id, mw_thread_pointer_in(&thread->registers) + offset, 0);
    return errno == 0 && (uint8_t)word == MW_THREAD_BUSY;
}

static void stop_all(struct mw_freeze *freeze, uint64_t deadline)
{
    size_t seized = 0;

    mw_frozen_threads(freeze, &seized);
    do {
        size_t count;
        struct mw_frozen_thread *threads = mw_frozen_threads(freeze, &count);

        for (size_t i = 0; i < count; i++) {
            if (i >= seized)
                seize(freeze, &threads[i]);
            if (threads[i].state == MW_RUNNING)
                interrupt(freeze, &threads[i]);
        }
        for (size_t i = 0; i < count; i++) {
            if (threads[i].state == MW_RUNNING)
                await_stop(&threads[i], deadline + STOP_MICROSECONDS / 2);
        }
        seized = count;
    } while (mw_freeze_list_threads(freeze, false) && mw_microseconds() < deadline);
}

/*
 * Resumes the threads that were stopped inside mwrap, and returns whether there were any. The
 * others must run too now and then, since a busy thread may be waiting for a lock that one of them
 * holds. One whose wait was interrupted stays stopped, because it would only wait again.
 */
static bool let_busy_threads_run(const struct mw_freeze *freeze, bool with_the_others)
{
    size_t count;
    struct mw_frozen_thread *threads = mw_frozen_threads(freeze, &count);
    bool any = false;

    for (size_t i = 0; i < count; i++)
        any |= is_busy(&threads[i]);
    for (size_t i = 0; any && i < count; i++) {
        if (is_busy(&threads[i]) ||
            (with_the_others && threads[i].state == MW_STOPPED && !was_waiting(&threads[i]))) {
            resume(freeze, &threads[i], PTRACE_CONT);
            threads[i].state = MW_RUNNING;
        }
    }
    return any;
}

void mw_freeze(struct mw_freeze *freeze)
{
    uint64_t deadline = mw_microseconds() + STOP_MICROSECONDS;

    mw_buffer_reserve(&freeze->threads, ROOM_FOR_NEW_THREADS * sizeof(struct mw_frozen_thread));
    freeze->threads.length = 0;
    freeze->was_forbidden = false;
    for (unsigned round = 1;; round++) {
        stop_all(freeze, deadline);
        if (mw_microseconds() > deadline ||
            !let_busy_threads_run(freeze, round % ROUNDS_BEFORE_ALL_RUN == 0))
            break;
        mw_sleep_microseconds(POLL_MICROSECONDS);
    }

    size_t count;
    struct mw_frozen_thread *threads = mw_frozen_threads(freeze, &count);
    for (size_t i = 0; i < count; i++)
        threads[i].is_settled = threads[i].state == MW_GONE ||
                                (threads[i].state == MW_STOPPED && !is_busy(&threads[i]));
}

static void detach(const struct mw_freeze *freeze, const struct mw_frozen_thread *thread)
{
    if (thread->state == MW_STOPPED)
        resume(freeze, thread, PTRACE_DETACH);
}

/*
 * A thread that was too slow to stop has still been interrupted, so its system call must be
 * restarted. Threads that never stop are detached by the kernel when the helper ends.
 */
void mw_thaw(const struct mw_freeze *freeze)
{
    uint64_t deadline = mw_microseconds() + THAW_MICROSECONDS;
    size_t count;
    struct mw_frozen_thread *threads = mw_frozen_threads(freeze, &count);

    for (size_t i = 0; i < count; i++)
        detach(freeze, &threads[i]);
    for (bool any_left = true; any_left && mw_microseconds() < deadline;) {
        any_left = false;
        for (size_t i = 0; i < count; i++) {
            if (threads[i].state == MW_RUNNING) {
                await_stop(&threads[i], 0);
                detach(freeze, &threads[i]);
                any_left |= threads[i].state == MW_RUNNING;
            }
        }
        if (any_left)
            mw_sleep_microseconds(POLL_MICROSECONDS);
    }
}

unsigned mw_freeze_count_unsettled(const struct mw_freeze *freeze)
{
    size_t count;
    const struct mw_frozen_thread *threads = mw_frozen_threads(freeze, &count);
    unsigned unsettled = !freeze->has_all_threads;

    for (size_t i = 0; i < count; i++)
        unsettled += !threads[i].is_settled;
    return unsettled;
}
