/*
 * Bug 18464: before 3.1.4 and 3.2.3, a new Ractor crashes if there is a hook on objects or the GC.
 * So whatever adds such a hook must remove it in time.
 */
#pragma once

#include <stdbool.h>

#define MW_RACTOR_CRASH                                                                            \
    "this Ruby crashes if it traces objects beside Ractors. Use 3.1.4, 3.2.3 or later"

enum mw_ractor_watcher { MW_WATCH_FOR_TRACING, MW_WATCH_FOR_SAMPLING, MW_RACTOR_WATCHERS };

/* Whether this Ruby has that bug. */
bool mw_ractors_need_watching(void);

/* Whether there is one beside the main one. It is called as the next is. */
bool mw_ractors_are_running(void);

/*
 * With the GVL, once Ruby has loaded its core; it may raise. On such a Ruby, has `remove_hooks`
 * called before the next Ractor starts, or no longer if it is NULL. Returns false if it is too
 * late.
 */
bool mw_ractors_watch(enum mw_ractor_watcher watcher, void (*remove_hooks)(void));
