#include "scan/scan.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/libc.h"
#include "base/procfs.h"
#include "copy/frozen_copy.h"
#include "ledger/shard.h"
#include "scan/marker.h"
#include "scan/search.h"

MW_PRINTF(2, 3) static bool fail(struct mw_scan *scan, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(scan->copy.problem, sizeof(scan->copy.problem), format, arguments);
    va_end(arguments);
    return false;
}

/*
 * Skips the frames of exit(3) and its handlers. They lie where main's frames did, so their
 * unwritten parts hold stale pointers.
 */
static uintptr_t floor_above_exit(uintptr_t floor)
{
    enum { EXIT_CODE_SIZE = 48, FRAMES_SIZE = 64 * 1024 };
    extern void *__libc_stack_end;
    uintptr_t exit_code = (uintptr_t)dlsym(RTLD_NEXT, "exit");
    uintptr_t stack_end = (uintptr_t)__libc_stack_end;

    if (mw_thread_id() != getpid() || stack_end - floor > FRAMES_SIZE)
        return floor;
    for (const uintptr_t *word = (const uintptr_t *)floor; (uintptr_t)word < stack_end; word++) {
        if (mw_return_address_in(*word) - exit_code - 1 < EXIT_CODE_SIZE)
            floor = (uintptr_t)(word - MW_SAVED_BELOW_RETURN);
    }
    return floor;
}

static MW_NOINLINE bool start_copy(struct mw_scan *scan)
{
    enum { BYTES_PER_BLOCK = 24 };
    uintptr_t floor = (uintptr_t)__builtin_frame_address(0);
    struct mw_search search = {scan->from_exit ? floor_above_exit(floor) : floor,
                               scan->result.number, scan->peeks};

    return mw_frozen_copy_start(&scan->copy, BYTES_PER_BLOCK * mw_shards_record_count(), mw_search,
                                &search);
}

bool mw_scan_start(struct mw_scan *scan)
{
    static const struct mw_copy_kind kind = {"mwrap scan", "the leak scan", "five minutes", 300000};
    const char *reason = mw_marker_refusal(scan->may_miss);

    __builtin_unwind_init(); /* puts this thread's registers on its stack */
    scan->copy = (struct mw_copy){&kind, scan->copy.is_forced};
    if (reason)
        return fail(scan, "cannot scan for leaks: %s.", reason);
    scan->result = mw_descriptor_keep(memfd_create("mwrap scan", MFD_CLOEXEC));
    if (scan->result.number < 0)
        return fail(scan, "cannot scan for leaks: no file for the result: %s.", strerror(errno));

    /* Not a tail call, which would pop the registers. */
    volatile bool has_started = start_copy(scan);
    return has_started;
}

bool mw_scan_has_ended(struct mw_scan *scan)
{
    return mw_copy_has_ended(&scan->copy);
}

bool mw_scan_collect(struct mw_scan *scan, struct mw_buffer *findings)
{
    struct stat result;

    mw_copy_close(&scan->copy);
    if (scan->copy.problem[0])
        return false;
    if (scan->copy.status)
        return fail(scan, "the leak scan failed: %s. It needs /proc, and some memory.",
                    strerror(WEXITSTATUS(scan->copy.status)));

    int fd = mw_descriptor_number(&scan->result);
    size_t size = fstat(fd, &result) == 0 ? (size_t)result.st_size : 0;
    char *room = size ? mw_buffer_reserve(findings, size) : NULL;
    if (!room || !mw_proc_read_at(fd, room, size, 0))
        return fail(scan, "the leak scan's result could not be read. There may be no memory.");
    findings->length = size;
    return true;
}

void mw_scan_close(struct mw_scan *scan)
{
    mw_copy_close(&scan->copy);
    mw_descriptor_close(&scan->result);
}

bool mw_scan_run(struct mw_scan *scan, struct mw_buffer *findings)
{
    bool succeeded = mw_scan_start(scan);

    while (succeeded && !mw_scan_has_ended(scan))
        usleep(1000);
    succeeded = succeeded && mw_scan_collect(scan, findings);
    mw_scan_close(scan);
    return succeeded;
}
