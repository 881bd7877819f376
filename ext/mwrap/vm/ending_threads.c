#include "vm/ending_threads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/libc.h"
#include "base/procfs.h"

/* To end takes microseconds of CPU, so a thread that uses more is at other work. */
enum { CPU_MICROSECONDS = 2000 };
enum { POLL_MICROSECONDS = 100, LIMIT_MICROSECONDS = 1000000, ROUNDS = 3 };

struct wait {
    int tasks;
    uint64_t deadline;
};

static bool has_shared_threads;

void mw_ending_threads_init(void)
{
    const char *setting = getenv("RUBY_MN_THREADS");

    has_shared_threads = MW_RUBY_VERSION >= 303 && setting && strtol(setting, NULL, 10) > 0;
}

/* It runs, could run, or is held up in the kernel, as by a page fault. */
static bool is_active(int tasks, pid_t id)
{
    char path[32];
    char stat[128]; /* "ID (NAME) STATE ..." */

    snprintf(path, sizeof(path), "%d/stat", id);
    mw_proc_read_start(tasks, path, stat, sizeof(stat));

    const char *name_end = strrchr(stat, ')');
    return name_end && (strncmp(name_end, ") R", 3) == 0 || strncmp(name_end, ") D", 3) == 0);
}

/* Returns 0 if the thread is gone. The clock's number is the kernel's, for any thread by its id. */
static uint64_t cpu_microseconds(pid_t id)
{
    return mw_clock_microseconds((clockid_t)(~(unsigned)id << 3 | 6));
}

static void await_thread(const char *name, void *argument)
{
    const struct wait *wait = argument;
    pid_t id = (pid_t)strtol(name, NULL, 10);

    if (!id || id == mw_thread_id())
        return;

    uint64_t enough = cpu_microseconds(id) + CPU_MICROSECONDS;

    while (is_active(wait->tasks, id) && cpu_microseconds(id) < enough &&
           mw_microseconds() < wait->deadline)
        mw_sleep_microseconds(POLL_MICROSECONDS);
}

void mw_ending_threads_await(void)
{
    if (!has_shared_threads)
        return;

    struct wait wait = {mw_proc_open("/proc/self/task"), mw_microseconds() + LIMIT_MICROSECONDS};

    /* A thread may have been asleep only for a lock that a later one in the list held. */
    for (unsigned round = 0; round < ROUNDS; round++)
        mw_each_name_in(wait.tasks, await_thread, &wait);
    mw_proc_close(wait.tasks);
}
