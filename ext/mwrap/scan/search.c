#include "scan/search.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "scan/findings.h"
#include "scan/roots.h"

/*
 * The copy's handler for faults while it reads. A block may have a guard page in it, and a mapped
 * file may have been truncated.
 */
static void make_readable(int signal, siginfo_t *fault, void *context)
{
    size_t page_size = (size_t)getpagesize();
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_size;
    static const char *last_page;

    (void)context;
    if (signal == SIGSEGV && page != last_page && mprotect(page, page_size, PROT_READ) == 0)
        last_page = page;
    else if (syscall(SYS_mmap, page, page_size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) <= 0)
        _exit(EFAULT);
}

static void survive_faults(void)
{
    struct sigaction action = {.sa_sigaction = make_readable, .sa_flags = SA_SIGINFO};

    sigemptyset(&action.sa_mask);
    sigaddset(&action.sa_mask, SIGSEGV);
    sigaddset(&action.sa_mask, SIGBUS);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

int mw_search(const struct mw_freeze *freeze, void *argument)
{
    const struct mw_search *search = argument;
    struct mw_buffer findings = {0};
    struct mw_marker marker;

    /* Otherwise a connection that the program closes would stay open until the scan ends. */
    mw_close_all_but(search->result);
    survive_faults();
    if (!mw_marker_init(&marker))
        return ENOMEM;

    struct mw_roots roots = {.stack_floor = search->stack_floor, MW_HEAP_PAGE_SIZE};

    roots.threads = mw_frozen_threads(freeze, &roots.thread_count);

    int error = mw_mark_roots(&marker, &roots);
    if (error)
        return error;
    mw_marker_finish(&marker);
    mw_findings_encode(&findings, &marker.blocks, mw_freeze_count_unsettled(freeze), search->peeks);
    return findings.failed ? ENOMEM : mw_write_all(search->result, findings.bytes, findings.length);
}
