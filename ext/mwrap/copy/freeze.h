/* Stops a process's threads with ptrace, from a helper process that shares its memory. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "copy/machine.h"
#include "copy/restart.h"

struct mw_frozen_thread {
    pid_t id;
    enum { MW_LEFT_ALONE, MW_RUNNING, MW_STOPPED, MW_GONE } state;
    int signal;      /* the signal that it was about to receive */
    bool is_settled; /* gone, or stopped outside the hooks, so that the ledger has all its blocks */
    struct mw_registers registers;
    struct mw_restart restart;
};

struct mw_freeze {
    int tasks; /* the process's /proc/self/task */
    pid_t caller;
    struct mw_buffer threads; /* all but the caller */
    bool has_all_threads;
    bool was_forbidden;
};

static inline struct mw_frozen_thread *mw_frozen_threads(const struct mw_freeze *freeze,
                                                         size_t *count)
{
    *count = freeze->threads.length / sizeof(struct mw_frozen_thread);
    return (struct mw_frozen_thread *)freeze->threads.bytes;
}

/*
 * Appends the threads that are not yet listed, in state MW_LEFT_ALONE, and returns whether there
 * were any. The list must not grow while a thread is stopped: growing takes a lock that the thread
 * may hold.
 */
bool mw_freeze_list_threads(struct mw_freeze *freeze, bool may_grow);

/*
 * Stops each thread at a point outside mwrap and the allocator. It gives up on a thread after 50
 * ms.
 */
void mw_freeze(struct mw_freeze *freeze);
void mw_thaw(const struct mw_freeze *freeze);

unsigned mw_freeze_count_unsettled(const struct mw_freeze *freeze);
