/* What runs inside a copy to keep it harmless. A timer's signal arrives even in a deadlock. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/libc.h"
#include "base/procfs.h"
#include "copy/copy.h"

/* Between two ticks, a copy can take about 10 MB. */
enum { TICK_MICROSECONDS = 5000 };

enum { STUCK_AFTER_OUTPUT_MILLISECONDS = 5000, SILENT_MILLISECONDS = 300000 };

static const struct mw_copy *this_copy;
static const struct mw_copy_progress *output;

/* The state of the copy's main thread at the end of the last tick. */
static struct activity {
    uint64_t writes;
    uint64_t cpu_time;
    long sleeps;
    long page_reads;
} last;

static struct activity read_activity(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_THREAD, &usage);
    return (struct activity){output->writes, mw_clock_microseconds(CLOCK_THREAD_CPUTIME_ID),
                             usage.ru_nvcsw, usage.ru_majflt};
}

/* The other threads are not in the copy, so nothing will ever wake it from a wait for a lock. */
static void end_if_stuck(void)
{
    enum { WORKING_MICROSECONDS = 1000 };
    static uint64_t idle_ticks;
    static uint64_t last_write;
    struct activity now = read_activity();
    bool is_writing = now.writes != last.writes || now.writes % 2;
    uint64_t limit = now.writes ? STUCK_AFTER_OUTPUT_MILLISECONDS : output->stuck_milliseconds;

    if (is_writing || !last_write)
        last_write = mw_milliseconds();
    if (is_writing || !limit || now.page_reads != last.page_reads ||
        now.cpu_time - last.cpu_time > WORKING_MICROSECONDS)
        idle_ticks = 0;
    else if (now.sleeps != last.sleeps) /* else it only waited for a CPU */
        idle_ticks++;
    if (idle_ticks * TICK_MICROSECONDS / 1000 > limit)
        syscall(SYS_exit_group, MW_COPY_STUCK);
    if (mw_milliseconds() - last_write > SILENT_MILLISECONDS)
        syscall(SYS_exit_group, MW_COPY_SILENT);
}

static void on_tick(int signal)
{
    int saved_errno = errno;

    (void)signal;
    if (getppid() != this_copy->host)
        syscall(SYS_exit_group, MW_COPY_ORPHANED);
    if (mw_thread_id() != getpid())
        return;
    if (output)
        end_if_stuck();
    if (mw_cgroup_room(&this_copy->cgroup, this_copy->reserve) < this_copy->reserve)
        syscall(SYS_exit_group, MW_COPY_OUT_OF_ROOM);
    if (output)
        last = read_activity();
    errno = saved_errno;
}

static void go_first_if_memory_runs_out(void)
{
    int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY);

    syscall(SYS_write, fd, "1000", 4);
    mw_proc_close(fd);
}

void mw_copy_enter(const struct mw_copy *copy, const struct mw_copy_progress *progress)
{
    const struct timeval tick = {.tv_usec = TICK_MICROSECONDS};
    sigset_t allowed;

    this_copy = copy;
    output = progress;
    mw_fork_notice_by_pid();
    go_first_if_memory_runs_out();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_NAME, copy->kind->name);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){tick, tick}, NULL);
    sigemptyset(&allowed);
    sigaddset(&allowed, SIGTERM);
    sigaddset(&allowed, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &allowed, NULL);
    on_tick(SIGALRM);
}
