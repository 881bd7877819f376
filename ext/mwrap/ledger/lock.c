#include "ledger/lock.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "ledger/memory.h"

enum { SPINS = 200, YIELDS = 20, NAP_NANOSECONDS = 50000 };

_Atomic uint32_t mw_lock_epoch = 1;
void (*mw_lock_after_fork)(void);

/*
 * The process that the epoch belongs to. The kernel zeroes it in a child, which tells a fork from
 * a vfork, and works before any atfork handler has run.
 */
static pid_t unwiped_owner;
static pid_t *epoch_owner = &unwiped_owner;

void mw_lock_init(void)
{
    size_t page_size = (size_t)getpagesize();
    pid_t *page = mw_memory_map(page_size);

    if (page) {
        madvise(page, page_size, MADV_WIPEONFORK);
        epoch_owner = page;
    }
    *epoch_owner = getpid();
}

void mw_lock_notice_fork(void)
{
    pid_t pid = getpid();

    if (*epoch_owner != pid) {
        *epoch_owner = pid;
        MW_STORE(mw_lock_epoch, MW_LOAD(mw_lock_epoch) + 1);
        if (mw_lock_after_fork)
            mw_lock_after_fork();
    }
}

void mw_lock_notice_fork_if_wiped(void)
{
    if (*epoch_owner == 0)
        mw_lock_notice_fork();
}

static bool take_over(struct mw_lock *lock, uint32_t holder_epoch)
{
    mw_lock_notice_fork_if_wiped();
    if (holder_epoch == MW_LOAD(mw_lock_epoch))
        return false;
    MW_STORE(lock->holder_epoch, MW_LOAD(mw_lock_epoch));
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
        /* Sleeping lets a holder of lower priority run. nanosleep(3) is a cancellation point. */
        struct timespec nap = {.tv_nsec = NAP_NANOSECONDS};
        syscall(SYS_nanosleep, &nap, NULL);
    }
    errno = saved_errno;
}

void mw_lock_wait_until_free(const struct mw_lock *lock)
{
    mw_lock_notice_fork_if_wiped();
    for (unsigned tries = 0; MW_ACQUIRE(lock->holder_epoch) == MW_LOAD(mw_lock_epoch); tries++)
        back_off(tries);
}

bool mw_lock_wait(struct mw_lock *lock, uint32_t holder_epoch)
{
    for (; holder_epoch != 0; holder_epoch = mw_lock_attempt(lock)) {
        if (take_over(lock, holder_epoch))
            return false;
        mw_lock_wait_until_free(lock);
    }
    return true;
}

bool mw_try_lock(struct mw_lock *lock)
{
    uint32_t holder_epoch = mw_lock_attempt(lock);
    return holder_epoch == 0 || take_over(lock, holder_epoch);
}
