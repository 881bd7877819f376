#include "base/loader_lock.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/libc.h"

_Atomic unsigned mw_loader_lock_refusals;

static _Atomic unsigned users;
static _Atomic unsigned forks;
static _Atomic bool fork_met_no_user; /* if so for one fork, then for all that overlap it */

/* In a child whose parent had a user that did not finish: the lock may be held for ever. */
static bool is_lost;

/* The wait is bounded, because a user may need a lock that the forking thread holds. */
static void before_fork(void)
{
    enum { SLEEPS = 20000, SLEEP_MICROSECONDS = 50 };

    forks++;

    bool is_unused = users == 0;

    for (unsigned i = 0; i < SLEEPS && !is_unused && !is_lost; i++) {
        mw_sleep_microseconds(SLEEP_MICROSECONDS);
        is_unused = users == 0;
    }
    fork_met_no_user = is_unused;
}

static void in_parent(void)
{
    forks--;
}

static void in_child(void)
{
    is_lost |= !fork_met_no_user;
    users = forks = 0;
}

void mw_loader_lock_follow_forks(void)
{
    static atomic_flag follows = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&follows))
        pthread_atfork(before_fork, in_parent, in_child);
}

__attribute__((constructor)) static void follow_forks_on_old_glibc(void)
{
    if (!_dl_find_object)
        mw_loader_lock_follow_forks();
}

bool mw_loader_lock_begin_use(void)
{
    /* Tested first too, so that a stream of attempts cannot keep a fork waiting. */
    if (!forks && !is_lost) {
        users++;
        if (!forks)
            return true;
        users--;
    }
    mw_loader_lock_refusals++;
    return false;
}

void mw_loader_lock_end_use(void)
{
    users--;
}
