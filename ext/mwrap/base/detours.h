/*
 * Installs hooks in a process that has no preload. It rewrites the GOT entries through which loaded
 * libraries call a function, and also the symbol that defines it, so that later libraries, lazy
 * bindings and dlsym find the hook by themselves. Not inside malloc.
 */
#pragma once

#include "base/base.h"

struct mw_detour {
    const char *name;
    uintptr_t hook;
    uintptr_t target; /* 0 if no object defines it */
};

/*
 * The address of the function in mwrap.so if `own`, or else in the first other library that defines
 * it. 0 if there is none.
 */
uintptr_t mw_find_definition(const char *name, bool own);

/* These return false if a word could not be changed. The first leaves bound GOT entries alone. */
bool mw_detours_set_definitions(const struct mw_detour *detours, size_t count);
bool mw_detours_set(const struct mw_detour *detours, size_t count);
bool mw_detours_remove(const struct mw_detour *detours, size_t count);
