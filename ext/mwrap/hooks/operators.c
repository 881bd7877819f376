/*
 * jemalloc's, tcmalloc's and mimalloc's operators bypass malloc, and libstdc++'s call it. To count
 * each block once, these hooks record it, and the malloc underneath (if any) passes through.
 *
 * The work is always left to the next definition, so replacements, new-handlers and exceptions
 * behave as they would without mwrap.
 */
#include "hooks/operators.h"

#include <stdlib.h>

#include "hooks/next.h"
#include "hooks/track.h"

/* X(mangled name, parameters, arguments), where `size` and `block` must keep their names. */
#define NEW_OPERATORS(X, prefix)                                                                   \
    X(prefix##m, (size_t size), (size))                                                            \
    X(prefix##mRKSt9nothrow_t, (size_t size, const void *tag), (size, tag))                        \
    X(prefix##mSt11align_val_t, (size_t size, size_t alignment), (size, alignment))                \
    X(prefix##mSt11align_val_tRKSt9nothrow_t, (size_t size, size_t alignment, const void *tag),    \
      (size, alignment, tag))

#define DELETE_OPERATORS(X, prefix)                                                                \
    X(prefix##Pv, (void *block), (block))                                                          \
    X(prefix##Pvm, (void *block, size_t size), (block, size))                                      \
    X(prefix##PvRKSt9nothrow_t, (void *block, const void *tag), (block, tag))                      \
    X(prefix##PvSt11align_val_t, (void *block, size_t alignment), (block, alignment))              \
    X(prefix##PvmSt11align_val_t, (void *block, size_t size, size_t alignment),                    \
      (block, size, alignment))                                                                    \
    X(prefix##PvSt11align_val_tRKSt9nothrow_t, (void *block, size_t alignment, const void *tag),   \
      (block, alignment, tag))

#define EACH_NEW(X) NEW_OPERATORS(X, _Znw) NEW_OPERATORS(X, _Zna)
#define EACH_DELETE(X) DELETE_OPERATORS(X, _Zdl) DELETE_OPERATORS(X, _Zda)

#define AS_NUMBER(name, parameters, arguments) NUMBER##name,
#define AS_NAME(name, parameters, arguments) #name,

enum operator_number { EACH_NEW(AS_NUMBER) EACH_DELETE(AS_NUMBER) OPERATOR_COUNT };

static const char *const names[] = {EACH_NEW(AS_NAME) EACH_DELETE(AS_NAME)};
static _Atomic(void *) next_operators[OPERATOR_COUNT];

/* All at once: the caller of a delete is often a tail call away, in a library with no C++. */
static MW_COLD void resolve_missing(const void *caller)
{
    mw_thread_is_ready();

    uint8_t state = mw_suspend_hooks();
    for (unsigned i = 0; i < OPERATOR_COUNT; i++) {
        if (!MW_LOAD(next_operators[i]))
            MW_PUBLISH(next_operators[i], mw_next_lookup(names[i], caller));
    }
    mw_resume_hooks(state);
}

void mw_operators_resolve(void)
{
    if (mw_next_lookup(names[0], NULL))
        resolve_missing(NULL);
}

MW_INLINE void *next_operator(enum operator_number number, const void *caller)
{
    void *next = MW_ACQUIRE(next_operators[number]);

    if (MW_LIKELY(next))
        return next;
    resolve_missing(caller);
    return mw_next_function(&next_operators[number], names[number], caller);
}

static bool begin_new(void)
{
    if (!mw_thread_is_ready())
        return false;
    mw_thread_state = MW_THREAD_IN_NEW;
    return true;
}

/* After a throw this is skipped, and the exception's own allocation readies the thread. */
static void *end_new(void *block, size_t size, const void *caller)
{
    mw_suspend_hooks();
    return mw_track(block, size, caller);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_NEW(name, parameters, arguments)                                                    \
    MW_EXPORT void *name parameters;                                                               \
    void *name parameters                                                                          \
    {                                                                                              \
        __typeof__(name) *next = next_operator(NUMBER##name, MW_CALLER);                           \
        return begin_new() ? end_new(next arguments, size, MW_CALLER) : next arguments;            \
    }

#define DEFINE_DELETE(name, parameters, arguments)                                                 \
    MW_EXPORT void name parameters;                                                                \
    void name parameters                                                                           \
    {                                                                                              \
        __typeof__(name) *next = next_operator(NUMBER##name, MW_CALLER);                           \
        mw_forget(block);                                                                          \
        next arguments;                                                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)
