#include "copy/exec.h"

#include <stdarg.h>
#include <string.h>

#include "base/detours.h"
#include "copy/copy.h"

enum { EXECVE, EXECV, EXECVP, EXECVPE, FEXECVE, EXECVEAT, EXECL, EXECLE, EXECLP, FUNCTIONS };

static struct mw_detour detours[FUNCTIONS];

/* Those with a fixed number of arguments take at most five, all integers or pointers. */
static int exec(unsigned function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e)
{
    int (*real)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t) =
        (void *)detours[function].target;
    bool has_ended_copies = mw_copies_end();
    int result = real(a, b, c, d, e);

    if (has_ended_copies)
        mw_copies_allow();
    return result;
}

/* execl and its like list their arguments, and execle has the environment after them. */
static int exec_list(unsigned function, const char *path, const char *first, va_list rest)
{
    size_t count = 1;
    va_list counted;

    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);

    const char *words[count];
    words[0] = first;
    for (size_t i = 1; i < count; i++)
        words[i] = va_arg(rest, const char *);
    return exec(function, (uintptr_t)path, (uintptr_t)words,
                function == EXECVE ? va_arg(rest, uintptr_t) : 0, 0, 0);
}

#define DEFINE_HOOK(name, function)                                                                \
    static int hook_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e)        \
    {                                                                                              \
        return exec(function, a, b, c, d, e);                                                      \
    }

#define DEFINE_LIST_HOOK(name, function)                                                           \
    static int hook_##name(const char *path, const char *first, ...)                               \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(function, path, first, rest);                                       \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_HOOK(execve, EXECVE)
DEFINE_HOOK(execv, EXECV)
DEFINE_HOOK(execvp, EXECVP)
DEFINE_HOOK(execvpe, EXECVPE)
DEFINE_HOOK(fexecve, FEXECVE)
DEFINE_HOOK(execveat, EXECVEAT)
DEFINE_LIST_HOOK(execl, EXECV)
DEFINE_LIST_HOOK(execle, EXECVE)
DEFINE_LIST_HOOK(execlp, EXECVP)

#define DETOUR(name)                                                                               \
    {                                                                                              \
#name, (uintptr_t)hook_##name, mw_find_definition(#name, false)                            \
    }

void mw_end_copies_at_exec(void)
{
    static atomic_flag is_set = ATOMIC_FLAG_INIT;

    if (atomic_flag_test_and_set(&is_set))
        return;

    const struct mw_detour found[FUNCTIONS] = {
        DETOUR(execve),   DETOUR(execv), DETOUR(execvp), DETOUR(execvpe), DETOUR(fexecve),
        DETOUR(execveat), DETOUR(execl), DETOUR(execle), DETOUR(execlp),
    };
    memcpy(detours, found, sizeof(detours));
    mw_detours_set(detours, FUNCTIONS);
}
