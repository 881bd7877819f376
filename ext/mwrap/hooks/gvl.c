/*
 * A line cannot be looked up without the GVL, since another thread may be compacting the heap.
 * These hooks look it up just before Ruby releases the GVL, and keep it for the duration of the C
 * call.
 */
#include "hooks/gvl.h"

#include "base/next.h"
#include "hooks/enter.h"
#include "hooks/optional.h"
#include "locate/locate.h"
#include "locate/released_calls.h"
#include "vm/preexisting_threads.h"
#include "vm/vm.h"

typedef void *work(void *data);
typedef void unblocker(void *data);

MW_EXPORT void *rb_nogvl(work *function, void *data, unblocker *unblock, void *unblock_data,
                         int flags);
MW_EXPORT void *rb_thread_call_without_gvl(work *function, void *data, unblocker *unblock,
                                           void *unblock_data);
MW_EXPORT void *rb_thread_call_without_gvl2(work *function, void *data, unblocker *unblock,
                                            void *unblock_data);

MW_OWN_ADDRESS(rb_nogvl);
MW_OWN_ADDRESS(rb_thread_call_without_gvl);
MW_OWN_ADDRESS(rb_thread_call_without_gvl2);

enum { NOGVL, WITHOUT_GVL, WITHOUT_GVL2 };

static struct mw_optional_hook hooks[] = {
    [NOGVL] = {"rb_nogvl", own_rb_nogvl},
    [WITHOUT_GVL] = {"rb_thread_call_without_gvl", own_rb_thread_call_without_gvl},
    [WITHOUT_GVL2] = {"rb_thread_call_without_gvl2", own_rb_thread_call_without_gvl2},
};

struct mw_optional_hooks mw_gvl_hooks(void)
{
    return (struct mw_optional_hooks){hooks, MW_COUNT(hooks)};
}

struct released_call {
    work *function;
    void *data;
    struct mw_position position;
};

static void *run_released(void *argument)
{
    const struct released_call *call = argument;
    struct mw_position outer = mw_noted_position;
    bool is_extension = !mw_vm_owns_code(call->function);

    mw_noted_position = call->position;
    if (is_extension) {
        struct mw_scope scope = mw_scope_recall(mw_vm_context());

        mw_released_call_begin(call->function, (struct mw_waiter){call->position, scope.tag,
                                                                  mw_run_stamp(scope.lane)});
    }
    void *result = call->function(call->data);
    if (is_extension)
        mw_released_call_end();
    mw_noted_position = outer;
    return result;
}

static struct released_call prepare(work *function, void *data)
{
    struct released_call call = {function, data, {0}};

    /*
     * When one of Ruby's three functions calls another, the call comes through a hook a second
     * time.
     */
    if (function == run_released)
        return *(const struct released_call *)data;
    if (mw_enter()) {
        mw_thread_confirm_alive();
        call.position = mw_locate_before_release(!mw_vm_owns_code(function));
        mw_leave();
    }
    return call;
}

void *rb_nogvl(work *function, void *data, unblocker *unblock, void *unblock_data, int flags)
{
    __typeof__(rb_nogvl) *next = mw_optional_next(&hooks[NOGVL], MW_CALLER);
    struct released_call call = prepare(function, data);

    return next(run_released, &call, unblock, unblock_data, flags);
}

void *rb_thread_call_without_gvl(work *function, void *data, unblocker *unblock, void *unblock_data)
{
    __typeof__(rb_thread_call_without_gvl) *next = mw_optional_next(&hooks[WITHOUT_GVL], MW_CALLER);
    struct released_call call = prepare(function, data);

    return next(run_released, &call, unblock, unblock_data);
}

void *rb_thread_call_without_gvl2(work *function, void *data, unblocker *unblock,
                                  void *unblock_data)
{
    __typeof__(rb_thread_call_without_gvl2) *next =
        mw_optional_next(&hooks[WITHOUT_GVL2], MW_CALLER);
    struct released_call call = prepare(function, data);

    return next(run_released, &call, unblock, unblock_data);
}
