#include "watch/watch.h"

#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/guard.h"
#include "base/own_thread.h"
#include "base/procfs.h"
#include "base/say.h"
#include "base/settings.h"
#include "snapshot/archive.h"
#include "watch/alarm.h"

/* In milliseconds. */
enum { QUIET_POLL = 100, BUSY_POLL = 20, BUSY_FOR = 1000, LEAST_PAUSE = 200 };
enum { LEAST_STEP = 16 << 20, STEPS_IN_RSS = 10, LEAST_CHANGE = 1 << 20 };
/* A snapshot of a rise is followed by a pause this many times as long as it took. */
enum { PAUSE_FACTOR = 10 };

struct watch {
    struct mw_alarm alarm;
    uint64_t rss;
    struct rusage usage; /* as of `rss` */
    uint64_t rose_at;
    uint64_t saved_rss; /* the most in any snapshot of the start or of a rise */
    uint64_t rise_allowed_at;
    uint64_t periodic_due_at;
    bool owes_snapshot;
};

/* By default the alarm starts no thread in a process that would have had none. */
static bool wants_alarm(void)
{
    const struct mw_options *options = &mw_settings.options;

    if (options->alarm == MW_DEFAULT_ALARM)
        return mw_settings_listens() || mw_archive_is_on();
    return options->alarm != 0 && mw_is_recording();
}

bool mw_watch_is_wanted(void)
{
    return mw_archive_is_on() || wants_alarm();
}

/* Reading the RSS takes a descriptor, so that waits until page faults could have raised it. */
static void read_rss(struct watch *watch)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_SELF, &usage);

    long faults =
        usage.ru_minflt + usage.ru_majflt - watch->usage.ru_minflt - watch->usage.ru_majflt;

    /* A fault may bring in a huge page, which only the high-water mark gives away. */
    if (faults * getpagesize() < LEAST_CHANGE &&
        (usage.ru_maxrss - watch->usage.ru_maxrss) * 1024 < LEAST_CHANGE)
        return;

    uint64_t rss = mw_proc_rss();

    if (rss > watch->rss)
        watch->rose_at = mw_milliseconds();
    watch->rss = rss;
    watch->usage = usage;
}

static void save(struct watch *watch, const char *occasion)
{
    uint64_t began = mw_milliseconds();

    mw_archive_write(occasion);

    uint64_t ended = mw_milliseconds();

    /* Each pause starts when a snapshot ends, so slow ones never lead to a busy loop. */
    if (strcmp(occasion, "rise") != 0)
        watch->periodic_due_at = ended + mw_settings.options.every;
    if (strcmp(occasion, "periodic") != 0) {
        watch->saved_rss = MW_MAX(watch->saved_rss, watch->rss);
        watch->rise_allowed_at = ended + MW_MAX((ended - began) * PAUSE_FACTOR, LEAST_PAUSE);
        watch->owes_snapshot = false;
    }
}

static void save_if_due(struct watch *watch, bool has_sounded)
{
    uint64_t now = mw_milliseconds();
    uint64_t step = MW_MAX(watch->saved_rss / STEPS_IN_RSS, LEAST_STEP);

    watch->owes_snapshot |= has_sounded || watch->rss >= watch->saved_rss + step;
    if (!watch->saved_rss)
        save(watch, "start");
    else if (watch->owes_snapshot && (has_sounded || now >= watch->rise_allowed_at) &&
             mw_alarm_leaves_room(&watch->alarm))
        save(watch, "rise");
    else if (mw_settings.options.every && now >= watch->periodic_due_at)
        save(watch, "periodic");
}

static void pause_for_next_look(const struct watch *watch)
{
    uint64_t now = mw_milliseconds();
    uint64_t pause = now - watch->rose_at < BUSY_FOR ? BUSY_POLL : QUIET_POLL;

    if (mw_settings.options.every && mw_archive_is_on())
        pause = MW_MIN(pause, MW_MAX(watch->periodic_due_at, now + 1) - now);
    mw_sleep_microseconds((long)pause * 1000);
}

static void watch_process(void)
{
    uint64_t started = mw_settings.started;
    struct watch watch = {.rss = 1};

    /* A fork that ends or calls exec at once should leave no file. */
    if (mw_fork_current_epoch() > 1)
        mw_sleep_microseconds(QUIET_POLL * 1000L);
    if (wants_alarm())
        mw_alarm_set(&watch.alarm);
    while ((mw_archive_is_on() || (watch.alarm.level && wants_alarm())) &&
           mw_settings.started == started) {
        read_rss(&watch);
        mw_suspend_hooks();

        bool has_sounded = mw_alarm_check(&watch.alarm, watch.rss);

        if (mw_archive_is_on())
            save_if_due(&watch, has_sounded);
        mw_resume_hooks(MW_THREAD_OWN);
        pause_for_next_look(&watch);
    }
}

void mw_watch_start(void)
{
    static mw_process started_in;
    static uint64_t started_for;

    if (!mw_watch_is_wanted() ||
        (started_in == mw_this_process() && started_for == mw_settings.started))
        return;

    int error = mw_own_thread_start(NULL, watch_process);
    if (error)
        mw_say("no alarm, and no snapshots until the exit: could not start a thread: %s",
               strerror(error));
    started_in = mw_this_process();
    started_for = mw_settings.started;
}
