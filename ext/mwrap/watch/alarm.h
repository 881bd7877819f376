/* When to tell standard error that memory is running out. For the watching thread alone. */
#pragma once

#include "space/cgroup.h"

struct mw_alarm {
    struct mw_cgroup cgroup;
    uint64_t level;       /* 0 if there is no alarm */
    bool is_of_container; /* the level is also for the container's figure, and not the RSS alone */
    uint64_t next_rss;    /* at which to look again */
    uint64_t credit_from; /* see may_speak */
};

/* Fills a zeroed alarm from the options. */
void mw_alarm_set(struct mw_alarm *alarm);

/* Returns whether it sounded. Suspend the hooks. */
bool mw_alarm_check(struct mw_alarm *alarm, uint64_t rss);

/* Whether a snapshot would not itself fill the container. */
bool mw_alarm_leaves_room(const struct mw_alarm *alarm);
