/* What /proc/self/task says of the threads. */
#ifndef MW_SCAN_TASKS_H
#define MW_SCAN_TASKS_H

#include "scan/freeze.h"

/*
 * Adds the threads that are not yet listed, as left alone. Returns whether there were any.
 * The list must not grow while a thread is stopped: that takes a lock which the thread may hold.
 */
bool mw_tasks_list(struct mw_freeze *freeze, bool may_grow);

/* A stop would make such a call return with part of its bytes, which programs rarely expect. */
bool mw_task_is_in_a_transfer(const struct mw_freeze *freeze, pid_t id);

#endif
