/*
 * Puts hooks in front of functions in a process that has no preload. The words through which loaded
 * objects call a function are changed, and so is the symbol that defines it: objects that are
 * loaded later, lazy bindings and dlsym then find the hook by themselves. Not inside malloc.
 */
#ifndef MW_HOOKS_DETOURS_H
#define MW_HOOKS_DETOURS_H

#include "base/base.h"

struct mw_detour {
    const char *name;
    uintptr_t hook;
    uintptr_t target; /* 0 if no object defines it */
};

/* The function of this name in mwrap.so, or else in the first other object that has one. Or 0. */
uintptr_t mw_find_definition(const char *name, bool own);

/* Both return false if a word could not be changed. */
bool mw_detours_set(const struct mw_detour *detours, size_t count);
bool mw_detours_remove(const struct mw_detour *detours, size_t count);

#endif
