/* A copy of the process at one instant, with every thread's registers. */
#pragma once

#include "copy/copy.h"
#include "copy/freeze.h"

/* Runs in the copy, and must not call malloc. Returns its exit status. */
typedef int mw_frozen_copy_work(const struct mw_freeze *threads, void *argument);

/* As mw_copy_start. Suspend the hooks. */
bool mw_frozen_copy_start(struct mw_copy *copy, uint64_t needed, mw_frozen_copy_work *work,
                          void *argument);
