/*
 * Stopping a thread makes a few system calls, such as epoll_wait, fail with EINTR. The kernel
 * restarts the others by itself, and this restarts those few.
 */
#pragma once

#include <sys/types.h>

#include "copy/machine.h"

struct mw_call {
    long number; /* -1 if the thread is not blocked in a system call */
    uintptr_t arguments[6];
    uintptr_t stack_pointer;
    uintptr_t pc;
};

/* `tasks` is the process's /proc/self/task. */
struct mw_call mw_blocked_call(int tasks, pid_t id);

/* What aarch64 must learn before the stop, because the stop destroys it. */
struct mw_restart {
    struct mw_call call;
    uint64_t sleeps; /* how often the thread had blocked, or 0 if that is unknown */
};

/* To be called just before the thread is interrupted. */
void mw_restart_prepare(struct mw_restart *restart, int tasks, pid_t id);

/* Whether a stopped thread is on its way out of a system call that failed with EINTR. */
bool mw_restart_is_needed(const struct mw_restart *restart, const struct mw_registers *registers);

/*
 * Call both for such a thread. x86-64 acts at the stop, which holds even if the tracer is killed.
 * aarch64 must first know the signal that the thread will be given.
 */
void mw_restart_at_stop(pid_t id, const struct mw_registers *registers);
void mw_restart_at_resume(const struct mw_restart *restart, int tasks, pid_t id,
                          const struct mw_registers *registers, int signal);
