#include "copy/restart.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/procfs.h"

struct mw_call mw_blocked_call(int tasks, pid_t id)
{
    struct mw_call call = {-1};
    char line[192]; /* "NUMBER 0xARGUMENT... 0xSP 0xPC", "-1 0xSP 0xPC" or "running" */
    char *rest;

    mw_proc_read_thread(tasks, id, "syscall", line, sizeof(line));
    if (*line < '0' || *line > '9')
        return call;
    call.number = strtol(line, &rest, 10);
    for (size_t i = 0; i < MW_COUNT(call.arguments); i++)
        call.arguments[i] = strtoul(rest, &rest, 16);
    call.stack_pointer = strtoul(rest, &rest, 16);
    call.pc = strtoul(rest, &rest, 16);
    return call;
}

#ifdef __aarch64__
/*
 * Here the result has replaced the first argument, and the kernel has forgotten the call by the
 * time that the thread stops. So the call is read beforehand, and made again by stepping back to
 * its instruction. When in doubt it is left to fail, as it would under a debugger.
 */

static uint64_t count_sleeps(int tasks, pid_t id)
{
    static const char label[] = "\nvoluntary_ctxt_switches:";
    char status[4096];

    mw_proc_read_thread(tasks, id, "status", status, sizeof(status));

    const char *found = strstr(status, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

void mw_restart_prepare(struct mw_restart *restart, int tasks, pid_t id)
{
    *restart = (struct mw_restart){mw_blocked_call(tasks, id)};
    /* Most threads wait in futex, which the kernel restarts. */
    if (restart->call.number < 0 || restart->call.number == SYS_futex)
        return;
    /* In this order, so that any later call that blocks shows in the count. */
    restart->sleeps = count_sleeps(tasks, id);
    restart->call = mw_blocked_call(tasks, id);
}

/*
 * A call that unblocks signals for its wait is left to fail, which its caller expects. Otherwise a
 * handler could run just before the restart, and the wait would go on as if it had not.
 */
static bool unblocks_signals(const struct mw_call *call)
{
    enum { EPOLL_PWAIT2 = 441, MASK = 4 };

    return (call->number == SYS_epoll_pwait || call->number == EPOLL_PWAIT2) &&
           call->arguments[MASK];
}

bool mw_restart_is_needed(const struct mw_restart *restart, const struct mw_registers *registers)
{
    enum { RESULT = 0, NUMBER = 8 };
    const struct user_regs_struct *general = &registers->general;
    const struct mw_call *call = &restart->call;

    return restart->sleeps && (long)general->regs[RESULT] == -EINTR && call->number >= 0 &&
           call->number != SYS_close && (long)general->regs[NUMBER] == call->number &&
           general->pc == call->pc && general->sp == call->stack_pointer &&
           memcmp(&general->regs[1], &call->arguments[1], 5 * sizeof(*call->arguments)) == 0 &&
           !unblocks_signals(call);
}

void mw_restart_at_stop(pid_t id, const struct mw_registers *registers)
{
    (void)id, (void)registers;
}

/* `queue` is 0 for the thread's own, or PTRACE_PEEKSIGINFO_SHARED for the process's. */
static bool has_a_signal_in(pid_t id, unsigned queue)
{
    struct __ptrace_peeksiginfo_args first = {.flags = queue, .nr = 1};
    siginfo_t signal;

    return ptrace(PTRACE_PEEKSIGINFO, id, &first, &signal) != 0;
}

void mw_restart_at_resume(const struct mw_restart *restart, int tasks, pid_t id,
                          const struct mw_registers *registers, int signal)
{
    enum { INSTRUCTION_SIZE = 4 };
    struct user_regs_struct general = registers->general;

    /* The stop is one sleep. After more, this may be a later call with another first argument. */
    if (count_sleeps(tasks, id) != restart->sleeps + 1)
        return;
    /* A signal that came during the stop would have ended the wait too. */
    if (signal || has_a_signal_in(id, 0) || has_a_signal_in(id, PTRACE_PEEKSIGINFO_SHARED))
        return;
    general.regs[0] = restart->call.arguments[0];
    general.pc -= INSTRUCTION_SIZE;
    ptrace(PTRACE_SETREGSET, id, NT_PRSTATUS, &(struct iovec){&general, sizeof(general)});
}
#else
void mw_restart_prepare(struct mw_restart *restart, int tasks, pid_t id)
{
    (void)restart, (void)tasks, (void)id;
}

bool mw_restart_is_needed(const struct mw_restart *restart, const struct mw_registers *registers)
{
    (void)restart, (void)registers;
#ifdef __x86_64__
    long call = (long)registers->general.orig_rax;

    return call >= 0 && call != SYS_close && (long)registers->general.rax == -EINTR;
#else
    return false;
#endif
}

/* Given this result, the kernel restarts the call, unless it runs a signal's handler first. */
void mw_restart_at_stop(pid_t id, const struct mw_registers *registers)
{
    (void)id, (void)registers;
#ifdef __x86_64__
    enum { RESTART_UNLESS_HANDLED = 514 };
    struct user_regs_struct general = registers->general;

    general.rax = (unsigned long)-RESTART_UNLESS_HANDLED;
    ptrace(PTRACE_SETREGSET, id, NT_PRSTATUS, &(struct iovec){&general, sizeof(general)});
#endif
}

void mw_restart_at_resume(const struct mw_restart *restart, int tasks, pid_t id,
                          const struct mw_registers *registers, int signal)
{
    (void)restart, (void)tasks, (void)id, (void)registers, (void)signal;
}
#endif
