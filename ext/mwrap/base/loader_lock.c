#include "base/loader_lock.h"

#include <errno.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/libc.h"

/* Both waits are bounded, since either side may hold a lock that the other needs. */
enum { MOST_MILLISECONDS = 500, SLEEP_MICROSECONDS = 50 };

static _Atomic unsigned users;
static _Atomic unsigned forks;
static _Atomic uint64_t deadline;
/* The thread that forks may allocate in other handlers, and must not wait for itself. */
static _Atomic(const char *) forker;

static bool sleep_before_deadline(void)
{
    int saved_errno = errno;

    if (mw_milliseconds() >= deadline)
        return false;
    mw_sleep_microseconds(SLEEP_MICROSECONDS);
    errno = saved_errno;
    return true;
}

static void before_fork(void)
{
    forker = mw_thread_pointer();
    deadline = mw_milliseconds() + MOST_MILLISECONDS;
    forks++;
    while (users && sleep_before_deadline())
        continue;
}

static void in_parent(void)
{
    forks--;
}

static void in_child(void)
{
    users = forks = 0;
}

/* Handlers that are registered early prepare late, after those that may wait for other threads. */
__attribute__((constructor)) static void follow_forks(void)
{
    if (!_dl_find_object)
        pthread_atfork(before_fork, in_parent, in_child);
}

bool mw_loader_lock_begin_use(void)
{
    do {
        users++;
        if (!forks || forker == mw_thread_pointer())
            return true;
        users--;
    } while (sleep_before_deadline());
    return false;
}

void mw_loader_lock_end_use(void)
{
    users--;
}
