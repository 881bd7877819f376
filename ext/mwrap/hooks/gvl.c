/*
 * A line cannot be looked up without the GVL, since another thread may be compacting the heap.
 * These hooks look it up just before Ruby releases the GVL, and keep it for the C call.
 */
#include "hooks/guard.h"
#include "hooks/next.h"
#include "locate/locate.h"

typedef void *work(void *data);
typedef void unblocker(void *data);

MW_EXPORT void *rb_nogvl(work *function, void *data, unblocker *unblock, void *unblock_data,
                         int flags);
MW_EXPORT void *rb_thread_call_without_gvl(work *function, void *data, unblocker *unblock,
                                           void *unblock_data);
MW_EXPORT void *rb_thread_call_without_gvl2(work *function, void *data, unblocker *unblock,
                                            void *unblock_data);

struct released_call {
    work *function;
    void *data;
    struct mw_noted_site noted;
};

static void *run_released(void *argument)
{
    const struct released_call *call = argument;
    struct mw_noted_site outer = mw_noted_site;

    mw_noted_site = call->noted;
    void *result = call->function(call->data);
    mw_noted_site = outer;
    return result;
}

static struct released_call prepare(work *function, void *data)
{
    struct released_call call = {function, data, {0}};

    /* Ruby's own calls from one of these functions to another come through here again. */
    if (function == run_released)
        return *(const struct released_call *)data;
    if (mw_enter()) {
        call.noted = mw_locate_before_release();
        mw_leave();
    }
    return call;
}

void *rb_nogvl(work *function, void *data, unblocker *unblock, void *unblock_data, int flags)
{
    static _Atomic(void *) known;
    __typeof__(rb_nogvl) *next = mw_next_function(&known, __func__, MW_CALLER);
    struct released_call call = prepare(function, data);

    return next(run_released, &call, unblock, unblock_data, flags);
}

void *rb_thread_call_without_gvl(work *function, void *data, unblocker *unblock, void *unblock_data)
{
    static _Atomic(void *) known;
    __typeof__(rb_thread_call_without_gvl) *next = mw_next_function(&known, __func__, MW_CALLER);
    struct released_call call = prepare(function, data);

    return next(run_released, &call, unblock, unblock_data);
}

void *rb_thread_call_without_gvl2(work *function, void *data, unblocker *unblock,
                                  void *unblock_data)
{
    static _Atomic(void *) known;
    __typeof__(rb_thread_call_without_gvl2) *next = mw_next_function(&known, __func__, MW_CALLER);
    struct released_call call = prepare(function, data);

    return next(run_released, &call, unblock, unblock_data);
}
