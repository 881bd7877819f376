/*
 * Lets one thread into a lock with plain stores. An atomic instruction would cost as much as the
 * rest of a hook, and in Ruby one thread does nearly all the allocating for long stretches.
 *
 * The favoured thread marks its seat, then checks that it is still favoured. Any other thread
 * takes the real lock, withdraws the favour, has the kernel order every thread's memory accesses
 * (membarrier), and waits for the seat to clear. Either the mark or the withdrawal is then seen.
 */
#ifndef MW_LEDGER_SEAT_H
#define MW_LEDGER_SEAT_H

#include "base/lock.h"

/* Seats outlive their threads, since another thread may look at one at any time. */
struct mw_seat {
    _Alignas(64) struct mw_lock mark; /* written by the seat's thread alone, and never contended */
    _Atomic int thread_id;
};

struct mw_biased_lock {
    _Atomic(struct mw_seat *) favourite;
    struct mw_lock lock;
    uint32_t streak; /* how many times in a row `last` has taken it */
    const void *last;
};

/* NULL until the thread is first favoured. */
MW_SHARED MW_THREAD_LOCAL struct mw_seat *mw_own_seat;

void mw_seats_init(void);

/* Returns what to pass to mw_unlock, or NULL if this thread is not the favourite. */
MW_INLINE struct mw_lock *mw_enter_as_favourite(struct mw_biased_lock *lock)
{
    struct mw_seat *seat = mw_own_seat;
    if (MW_UNLIKELY(!seat))
        return NULL;

    MW_STORE(seat->mark.holder_epoch, MW_LOAD(mw_fork_epoch));
    MW_IN_ORDER();
    if (MW_LIKELY(MW_ACQUIRE(lock->favourite) == seat))
        return &seat->mark;
    mw_unlock(&seat->mark);
    return NULL;
}

/* Call with `lock->lock` held. On return, no other thread is inside. */
void mw_exclude_favourite(struct mw_biased_lock *lock);

/* Call after that. A long enough streak makes this thread the favourite. */
void mw_earn_favour(struct mw_biased_lock *lock);

#endif
