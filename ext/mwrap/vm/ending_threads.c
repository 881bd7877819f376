#include "vm/ending_threads.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/libc.h"
#include "base/procfs.h"

/* To end takes microseconds of CPU, so a thread that uses more is at other work. */
enum { CPU_MICROSECONDS = 2000 };
enum { POLL_MICROSECONDS = 1000, LIMIT_MICROSECONDS = 1000000 };

struct reading {
    pid_t id;
    uint64_t cpu;
};

struct wait {
    int tasks;
    struct mw_buffer seen; /* the first reading of each active thread */
    unsigned quiet_looks;  /* in a row */
};

static bool has_shared_threads;

void mw_ending_threads_init(void)
{
    const char *setting = getenv("RUBY_MN_THREADS");

    has_shared_threads = setting && strtol(setting, NULL, 10) > 0;
}

/* It runs, could run, or is held up in the kernel, as by a page fault. */
static bool is_active(int tasks, pid_t id)
{
    char stat[128]; /* "ID (NAME) STATE ..." */

    mw_proc_read_thread(tasks, id, "stat", stat, sizeof(stat));

    const char *name_end = strrchr(stat, ')');
    return name_end && (strncmp(name_end, ") R", 3) == 0 || strncmp(name_end, ") D", 3) == 0);
}

/*
 * Returns 0 if the thread is gone, or if /proc has the ids of another namespace. The clock's number
 * is the kernel's, for any thread by its id.
 */
static uint64_t cpu_microseconds(pid_t id)
{
    return mw_clock_microseconds((clockid_t)(~(unsigned)id << 3 | 6));
}

/* Since the wait first found the thread active. */
static uint64_t cpu_used(struct mw_buffer *seen, struct reading now)
{
    const struct reading *first = (const struct reading *)seen->bytes;

    for (size_t i = 0; i < seen->length / sizeof(*first); i++) {
        if (first[i].id == now.id)
            return now.cpu - first[i].cpu;
    }
    mw_buffer_add(seen, &now, sizeof(now));
    return 0;
}

static void look_at_thread(const char *name, void *argument)
{
    struct wait *wait = argument;
    pid_t id = (pid_t)strtol(name, NULL, 10);

    if (!id || id == mw_thread_id() || !is_active(wait->tasks, id))
        return;

    struct reading now = {id, cpu_microseconds(id)};

    if (now.cpu && cpu_used(&wait->seen, now) < CPU_MICROSECONDS)
        wait->quiet_looks = 0;
}

/*
 * One quiet look is not enough, as a thread may be asleep for a lock that another is giving up.
 * The sleeps are also all that can be done without /proc.
 */
void mw_ending_threads_await(void)
{
    if (!has_shared_threads)
        return;

    struct wait wait = {mw_proc_open("/proc/self/task")};
    uint64_t deadline = mw_microseconds() + LIMIT_MICROSECONDS;

    while (wait.quiet_looks < 2 && mw_microseconds() < deadline) {
        mw_sleep_microseconds(POLL_MICROSECONDS);
        wait.quiet_looks++;
        mw_each_name_in(wait.tasks, look_at_thread, &wait);
    }
    mw_buffer_release(&wait.seen);
    mw_proc_close(wait.tasks);
}
