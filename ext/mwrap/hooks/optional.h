/* Hooks on functions that a process may not have when it starts: C++'s, and Ruby's. */
#ifndef MW_HOOKS_OPTIONAL_H
#define MW_HOOKS_OPTIONAL_H

#include "base/base.h"

/* Declares own_NAME: this library's definition, whichever one the loader would choose. */
#define MW_OWN_ADDRESS(name) static __typeof__(name) own_##name __attribute__((alias(#name)))

struct mw_optional_hook {
    const char *name;
    const void *hook;
    _Atomic(void *) next;
};

struct mw_optional_hooks {
    struct mw_optional_hook *all;
    size_t count;
};

/*
 * Takes a function out of its object's dynamic symbols, so that libraries loaded from now on bind
 * to the next definition. It does nothing where the table cannot be written. Not inside malloc.
 *
 * A hook with nothing behind it yet is withdrawn like this. To stay, it would have to guess which
 * definition each later library would have found, and ask the loader from inside the hook.
 */
void mw_withdraw_export(const char *name, const void *function);

/* At load: finds each next definition, and withdraws the hooks that have none. */
void mw_optional_hooks_resolve(struct mw_optional_hook *hooks, size_t count);

/*
 * For a call that comes before that, or to a hook that could not be withdrawn. It looks in the
 * global scope and then in the caller's, and ends the process as the loader would if both fail.
 */
void *mw_optional_lookup(struct mw_optional_hook *hook, const void *caller);

MW_INLINE void *mw_optional_next(struct mw_optional_hook *hook, const void *caller)
{
    void *next = MW_ACQUIRE(hook->next);
    return MW_LIKELY(next) ? next : mw_optional_lookup(hook, caller);
}

#endif
