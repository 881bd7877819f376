/*
 * A spin lock that survives fork. It may be taken inside malloc.
 *
 * Nothing is locked for a fork, because a prepare handler that stops allocating threads can
 * deadlock with other libraries' handlers. A lock instead holds the epoch of the process that took
 * it, and a child takes over any lock from an earlier epoch. What a lock guards must therefore be
 * usable after any prefix of its holder's stores, or be repaired when mw_lock returns false.
 */
#pragma once

#include "base/fork.h"

struct mw_lock {
    _Atomic uint32_t holder_epoch; /* 0 when free */
};

/* Returns 0 with the lock held, or else a value that must be passed to mw_lock_wait. */
MW_INLINE uint32_t mw_lock_attempt(struct mw_lock *lock)
{
    return atomic_exchange_explicit(&lock->holder_epoch, MW_LOAD(mw_fork_epoch),
                                    memory_order_acquire);
}

bool mw_lock_wait(struct mw_lock *lock, uint32_t holder_epoch);

/*
 * Returns false if the lock was taken over from a thread that held it at a fork, and so does not
 * exist in this process.
 */
MW_INLINE bool mw_lock(struct mw_lock *lock)
{
    uint32_t holder_epoch = mw_lock_attempt(lock);
    return MW_LIKELY(holder_epoch == 0) || mw_lock_wait(lock, holder_epoch);
}

/* Takes the lock unless a living thread has it. */
bool mw_try_lock(struct mw_lock *lock);

/* For assertions: whether any thread has it. */
static inline bool mw_is_locked(const struct mw_lock *lock)
{
    return MW_LOAD(lock->holder_epoch) != 0;
}

MW_INLINE void mw_unlock(struct mw_lock *lock)
{
    MW_ASSERT(mw_is_locked(lock));
    MW_PUBLISH(lock->holder_epoch, 0);
}
