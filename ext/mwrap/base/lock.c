#include "base/lock.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SPINS = 200, YIELDS = 20, SLEEP_NANOSECONDS = 50000 };

static bool take_over(struct mw_lock *lock, uint32_t holder_epoch)
{
    if (holder_epoch == mw_fork_current_epoch())
        return false;
    MW_STORE(lock->holder_epoch, MW_LOAD(mw_fork_epoch));
    return true;
}

static void back_off(unsigned tries)
{
    if (tries < SPINS)
        return;

    int saved_errno = errno;
    if (tries < SPINS + YIELDS) {
        sched_yield();
    } else {
        /*
         * Sleeping lets a holder of lower priority run. A raw system call, because nanosleep(3) is
         * a cancellation point.
         */
        struct timespec delay = {.tv_nsec = SLEEP_NANOSECONDS};
        syscall(SYS_nanosleep, &delay, NULL);
    }
    errno = saved_errno;
}

static void wait_until_free(const struct mw_lock *lock)
{
    for (unsigned tries = 0; MW_ACQUIRE(lock->holder_epoch) == MW_LOAD(mw_fork_epoch); tries++)
        back_off(tries);
}

bool mw_lock_wait(struct mw_lock *lock, uint32_t holder_epoch)
{
    for (; holder_epoch != 0; holder_epoch = mw_lock_attempt(lock)) {
        if (take_over(lock, holder_epoch))
            return false;
        wait_until_free(lock);
    }
    return true;
}

bool mw_try_lock(struct mw_lock *lock)
{
    uint32_t holder_epoch = mw_lock_attempt(lock);
    return holder_epoch == 0 || take_over(lock, holder_epoch);
}
