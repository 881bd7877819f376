#include "watch/alarm.h"

#include "base/clock.h"
#include "base/fork.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "base/say.h"
#include "base/settings.h"
#include "watch/last_words.h"

enum { DEFAULT_PERCENT = 80, STEPS_IN_LIMIT = 20, STEPS_IN_RSS = 4, LEAST_STEP = 4 << 20 };
enum { MOST_AT_ONCE = 10, MILLISECONDS_FOR_ONE_MORE = 30000 };

void mw_alarm_set(struct mw_alarm *alarm)
{
    uint64_t option = mw_settings.options.alarm;
    uint64_t percent = option == MW_DEFAULT_ALARM ? DEFAULT_PERCENT : option - MW_ALARM_PERCENT;

    mw_cgroup_find(&alarm->cgroup);
    alarm->is_of_container = option >= MW_ALARM_PERCENT;
    alarm->level = alarm->is_of_container ? alarm->cgroup.limit / 100 * percent : option;
    if (mw_fork_current_epoch() > 1)
        alarm->next_rss = mw_proc_rss() + LEAST_STEP;
    if (!alarm->level && option != MW_DEFAULT_ALARM && mw_is_launched_process())
        mw_say(
            "there is no alarm, as this process is in no container with a limit. Give a size, as "
            "in --alarm 2g.");
}

/* It may speak a few times in a row, and then earns one more turn at a time. */
static bool may_speak(struct mw_alarm *alarm)
{
    uint64_t now = mw_milliseconds() + (uint64_t)MOST_AT_ONCE * MILLISECONDS_FOR_ONE_MORE;
    uint64_t from = MW_MAX(alarm->credit_from, mw_milliseconds()) + MILLISECONDS_FOR_ONE_MORE;

    if (from <= now)
        alarm->credit_from = from;
    return from <= now;
}

static uint64_t step_from(const struct mw_alarm *alarm, uint64_t rss)
{
    uint64_t step = rss / STEPS_IN_RSS;

    if (alarm->is_of_container)
        step = alarm->cgroup.limit / STEPS_IN_LIMIT;
    return MW_MAX(step, LEAST_STEP);
}

static uint64_t container_use(const struct mw_alarm *alarm)
{
    const struct mw_cgroup *cgroup = &alarm->cgroup;

    return cgroup->limit ? cgroup->limit - mw_cgroup_room(cgroup, UINT64_MAX) : 0;
}

/* Only a process that has itself grown speaks, so the other workers of a full container do not. */
bool mw_alarm_check(struct mw_alarm *alarm, uint64_t rss)
{
    if (!alarm->level)
        return false;
    /* After a fall, the next job to fill the memory gets its own words. */
    alarm->next_rss = MW_MIN(alarm->next_rss, rss + step_from(alarm, rss));
    if (rss < alarm->next_rss)
        return false;

    uint64_t used = alarm->is_of_container || rss >= alarm->level ? container_use(alarm) : 0;
    uint64_t figure = alarm->is_of_container ? MW_MAX(used, rss) : rss;

    if (figure < alarm->level) {
        alarm->next_rss = rss + MW_MIN(alarm->level - figure, step_from(alarm, rss));
        return false;
    }
    if (!may_speak(alarm))
        return false;
    alarm->next_rss = rss + step_from(alarm, rss);
    mw_say_last_words(rss, used, alarm->cgroup.limit);
    return true;
}

bool mw_alarm_leaves_room(const struct mw_alarm *alarm)
{
    uint64_t needed = mw_memory_in_use() / 2 + LEAST_STEP;

    return mw_cgroup_room(&alarm->cgroup, needed) >= needed;
}
