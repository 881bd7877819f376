#include "ledger/seat.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A withdrawal takes microseconds, so it must be rare beside the streak that earned the favour. */
enum { STREAK_FOR_FAVOUR = 2048, SEATS = 128, SEATS_TRIED = 8 };

MW_THREAD_LOCAL struct mw_seat *mw_own_seat;

static struct mw_seat seats[SEATS];
static _Atomic unsigned next_seat;
static _Atomic bool has_barrier;

static int own_thread_id(void)
{
    return (int)syscall(SYS_gettid);
}

/* The thread that forked has a new id, and its seat must not look abandoned. */
static void keep_seat_after_fork(void)
{
    if (mw_own_seat)
        MW_STORE(mw_own_seat->thread_id, own_thread_id());
}

void mw_seats_init(void)
{
    has_barrier = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
    mw_on_fork_noticed = keep_seat_after_fork;
}

static bool has_ended(int thread_id)
{
    return syscall(SYS_tgkill, getpid(), thread_id, 0) != 0 && errno == ESRCH;
}

static struct mw_seat *claim_seat(void)
{
    for (unsigned tries = 0; tries < SEATS_TRIED; tries++) {
        struct mw_seat *seat = &seats[next_seat++ % SEATS];
        int occupant = seat->thread_id;

        if ((occupant == 0 || has_ended(occupant)) &&
            atomic_compare_exchange_strong(&seat->thread_id, &occupant, own_thread_id())) {
            /* The seat may still be a favourite, so this inherits its last thread's work. */
            (void)MW_ACQUIRE(seat->mark.holder_epoch);
            return seat;
        }
    }
    return NULL;
}

static MW_COLD void withdraw_favour(struct mw_biased_lock *lock, struct mw_seat *seat)
{
    int saved_errno = errno;

    atomic_store(&lock->favourite, NULL);
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0) {
        /* A sandbox has come up since. No store stays unseen through a scheduler's tick. */
        struct timespec tick = {.tv_nsec = 20000000};
        has_barrier = false;
        while (syscall(SYS_nanosleep, &tick, &tick) != 0 && errno == EINTR)
            continue;
    }
    mw_lock_wait_until_free(&seat->mark);
    errno = saved_errno;
}

void mw_exclude_favourite(struct mw_biased_lock *lock)
{
    struct mw_seat *favourite = MW_LOAD(lock->favourite);

    if (MW_UNLIKELY(favourite && favourite != mw_own_seat))
        withdraw_favour(lock, favourite);
}

void mw_earn_favour(struct mw_biased_lock *lock)
{
    if (lock->last != &mw_own_seat) {
        lock->last = &mw_own_seat;
        lock->streak = 0;
    }
    if (MW_LIKELY(++lock->streak % STREAK_FOR_FAVOUR != 0) || !MW_LOAD(has_barrier))
        return;

    int saved_errno = errno;
    if (!mw_own_seat) {
        mw_fork_current_epoch();
        mw_own_seat = claim_seat();
    }
    MW_PUBLISH(lock->favourite, mw_own_seat);
    errno = saved_errno;
}
