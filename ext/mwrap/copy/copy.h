/*
 * What every copy of the process has in common. A copy is a child made by a bare clone(2), so no
 * atfork handler runs, no SIGCHLD is sent, and the program's own `wait` does not see it.
 *
 * A copy watches itself from a timer, and ends when its host does, when the container is nearly
 * full, or when it is stuck. The host ends it at an exec, at exit, and at its deadline.
 */
#pragma once

#include <sys/types.h>

#include "space/cgroup.h"

/* Exit statuses, above any errno. */
enum { MW_COPY_ORPHANED = 250, MW_COPY_OUT_OF_ROOM, MW_COPY_STUCK, MW_COPY_SILENT };

struct mw_copy_kind {
    const char *name;    /* for ps */
    const char *work;    /* for messages: "the heap dump" */
    const char *timeout; /* likewise */
    uint64_t timeout_milliseconds;
};

struct mw_copy {
    const struct mw_copy_kind *kind;
    bool is_forced; /* start it even if the container seems to lack the room */
    struct mw_copy_slot *slot;
    pid_t host;
    pid_t pid; /* of the last copy that was started */
    uint64_t deadline;
    uint64_t reserve; /* the room in the container at which the copy gives up */
    struct mw_cgroup cgroup;
    int status; /* as from wait(2), once it is closed */
    char problem[300];
};

/* For a copy that can block on its output. It lies in memory that the copy shares with the host. */
struct mw_copy_progress {
    _Atomic uint64_t writes; /* incremented before and after each write, so it is odd during one */
    uint64_t stuck_milliseconds; /* how long it may sleep before its first write; 0 for any time */
};

/*
 * Checks that the container has room for `needed` bytes, and calls `make` with all signals blocked.
 * That returns the copy's pid, or -1 and sets errno; or 0 in the copy, as fork does. This returns
 * the same, after filling in `problem` if it failed. Call mw_copy_close in any case.
 */
pid_t mw_copy_start(struct mw_copy *copy, uint64_t needed, pid_t (*make)(void *), void *argument);

/* Call it first in the copy. With `progress`, the copy also ends if it waits for a lock. */
void mw_copy_enter(const struct mw_copy *copy, const struct mw_copy_progress *progress);

bool mw_copy_has_ended(struct mw_copy *copy);

/*
 * Kills a copy that has not ended, and sets `status`. Fills in `problem` unless the copy exited by
 * its own work, with 0 or an errno.
 */
void mw_copy_close(struct mw_copy *copy);

/* Kills and reaps this process's copies. Returns true if mw_copies_allow must follow. */
bool mw_copies_end(void);
void mw_copies_allow(void);
