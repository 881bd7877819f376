/*
 * The operators of jemalloc, tcmalloc and mimalloc bypass malloc, while libstdc++'s call it. To
 * count each block once, these hooks record it, and any malloc underneath passes through.
 *
 * The next definition always does the work, so replacements, new-handlers and exceptions behave as
 * they would without mwrap. A process that starts with no operators has no such allocator, so there
 * the hooks are withdrawn, and C++ libraries that load later are seen through malloc.
 */
#include "hooks/operators.h"

#include "base/next.h"
#include "hooks/optional.h"
#include "hooks/track.h"
#include "trace/recorder.h"

/* X(mangled name, parameters, arguments[, alignment]). `size` and `block` must keep their names. */
#define NEW_OPERATORS(X, prefix)                                                                   \
    X(prefix##m, (size_t size), (size), 0)                                                         \
    X(prefix##mRKSt9nothrow_t, (size_t size, const void *tag), (size, tag), 0)                     \
    X(prefix##mSt11align_val_t, (size_t size, size_t alignment), (size, alignment), alignment)     \
    X(prefix##mSt11align_val_tRKSt9nothrow_t, (size_t size, size_t alignment, const void *tag),    \
      (size, alignment, tag), alignment)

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

#define AS_NUMBER(name, ...) NUMBER##name,
#define AS_HOOK(name, ...) {#name, own_##name},

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DECLARE_NEW(name, parameters, ...)                                                         \
    MW_EXPORT void *name parameters;                                                               \
    MW_OWN_ADDRESS(name);
#define DECLARE_DELETE(name, parameters, arguments)                                                \
    MW_EXPORT void name parameters;                                                                \
    MW_OWN_ADDRESS(name);
/* NOLINTEND(bugprone-macro-parentheses) */

EACH_NEW(DECLARE_NEW)
EACH_DELETE(DECLARE_DELETE)

enum { EACH_NEW(AS_NUMBER) EACH_DELETE(AS_NUMBER) };

static struct mw_optional_hook hooks[] = {EACH_NEW(AS_HOOK) EACH_DELETE(AS_HOOK)};

struct mw_optional_hooks mw_new_hooks(void)
{
    return (struct mw_optional_hooks){hooks, NUMBER_ZdlPv};
}

struct mw_optional_hooks mw_delete_hooks(void)
{
    return (struct mw_optional_hooks){hooks + NUMBER_ZdlPv, MW_COUNT(hooks) - NUMBER_ZdlPv};
}

void mw_operators_resolve(void)
{
    mw_recorder_skip_own_calls(); /* dlsym allocates for each name that it does not find */
    mw_optional_hooks_resolve(hooks, MW_COUNT(hooks));
}

static bool begin_new(void)
{
    if (!mw_thread_is_ready())
        return false;
    mw_thread_state = MW_THREAD_IN_NEW;
    mw_sample_gap = 0; /* or sampling would skip the malloc underneath, and count its size twice */
    return true;
}

/*
 * Whether the trace would miss this call. libstdc++'s operators call malloc and free, where the
 * trace sees them.
 */
static bool bypasses_trace(const void *next)
{
    return MW_UNLIKELY(MW_LOAD(mw_is_tracing)) && mw_is_allocator_address(next);
}

/*
 * If operator new throws, this does not run. Allocating the exception then resets the thread's
 * state, in mw_leave_untracked.
 */
static void *end_new(void *block, size_t size, size_t alignment, const void *next,
                     const void *caller)
{
    mw_suspend_hooks();
    if (bypasses_trace(next))
        mw_record_new(block, size, alignment);
    return mw_track(block, size, caller);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_NEW(name, parameters, arguments, aligned_to)                                        \
    void *name parameters                                                                          \
    {                                                                                              \
        __typeof__(name) *next = mw_optional_next(&hooks[NUMBER##name], MW_CALLER);                \
        return begin_new() ? end_new(next arguments, size, aligned_to, next, MW_CALLER)            \
                           : next arguments;                                                       \
    }

#define DEFINE_DELETE(name, parameters, arguments)                                                 \
    void name parameters                                                                           \
    {                                                                                              \
        __typeof__(name) *next = mw_optional_next(&hooks[NUMBER##name], MW_CALLER);                \
        if (bypasses_trace(next))                                                                  \
            mw_record_free(block);                                                                 \
        mw_track_free(block);                                                                      \
        next arguments;                                                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)
