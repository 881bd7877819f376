/*
 * Optional hooks: those on functions that a process may not have when it starts, such as C++'s and
 * Ruby's.
 */
#pragma once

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
 * Removes a function from its library's dynamic symbols, so that libraries loaded from now on bind
 * to the next definition. It does nothing if the table cannot be written. Not inside malloc.
 *
 * A hook with no definition behind it is withdrawn like this. Otherwise it would have to guess
 * which definition each later library would have found, and call the loader from inside the hook.
 */
void mw_withdraw_export(const char *name, const void *function);

/* At load: finds each next definition, and withdraws the hooks that have none. */
void mw_optional_hooks_resolve(struct mw_optional_hook *hooks, size_t count);

/*
 * For a call that comes before the hooks are resolved, or to a hook that could not be withdrawn. It
 * searches the global scope and then the caller's. If both fail it ends the process, as the loader
 * would.
 */
void *mw_optional_lookup(struct mw_optional_hook *hook, const void *caller);

MW_INLINE void *mw_optional_next(struct mw_optional_hook *hook, const void *caller)
{
    void *next = MW_ACQUIRE(hook->next);
    return MW_LIKELY(next) ? next : mw_optional_lookup(hook, caller);
}
