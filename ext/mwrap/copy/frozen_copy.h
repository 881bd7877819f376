/*
 * A copy of the process at one instant, with every thread's registers. It is no ordinary child:
 * no atfork handler runs, no SIGCHLD is sent, and the program's own `wait` does not see it.
 */
#pragma once

#include "copy/freeze.h"

/* Runs in the copy, with all signals blocked, and must not call malloc. Returns its exit status. */
typedef int mw_frozen_copy_work(const struct mw_freeze *threads, void *argument);

/* Suspend the hooks. Returns the copy's pid, to be awaited with __WALL, or -1 and errno. */
pid_t mw_frozen_copy_start(mw_frozen_copy_work *work, void *argument);
