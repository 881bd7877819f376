#include "base/lock.h"

#include <errno.h>
#include <sched.h>

#include "base/clock.h"

enum { SPINS = 200, YIELDS = 20, SLEEP_MICROSECONDS = 50 };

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
    /* Sleeping lets a holder of lower priority run. */
    if (tries < SPINS + YIELDS)
        sched_yield();
    else
        mw_sleep_microseconds(SLEEP_MICROSECONDS);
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
