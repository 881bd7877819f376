/*
 * The processor-specific part of stopping a thread. On other processors than x86-64, threads are
 * not stopped.
 */
#pragma once

#include <errno.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "base/base.h"

#ifdef __x86_64__
enum { MW_CAN_STOP_THREADS = true, MW_RED_ZONE = 128 };

struct mw_registers {
    struct user_regs_struct general;
    struct user_fpregs_struct vector;
};

static inline uintptr_t mw_stack_pointer_in(const struct mw_registers *registers)
{
    return registers->general.rsp;
}

static inline uintptr_t mw_thread_pointer_in(const struct mw_registers *registers)
{
    return registers->general.fs_base;
}

/*
 * Stopping a thread makes a few system calls, such as epoll_wait, fail with EINTR. This has the
 * kernel restart them, as it does the others. Returns whether the registers changed.
 */
static inline bool mw_restart_interrupted_call(struct mw_registers *registers)
{
    enum { RESTART_UNLESS_HANDLED = 514 };
    long call = (long)registers->general.orig_rax;
    bool failed = call >= 0 && call != SYS_close && (long)registers->general.rax == -EINTR;

    if (failed)
        registers->general.rax = (unsigned long)-RESTART_UNLESS_HANDLED;
    return failed;
}
#else
enum { MW_CAN_STOP_THREADS = false, MW_RED_ZONE = 288 };

struct mw_registers {
    uintptr_t general;
    uintptr_t vector;
};

#define mw_stack_pointer_in(registers) 0
#define mw_thread_pointer_in(registers) 0
#define mw_restart_interrupted_call(registers) false
#endif
