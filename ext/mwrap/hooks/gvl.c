/*
 * A line cannot be looked up without the GVL, since another thread may be compacting the heap.
 * These hooks look it up just before Ruby releases the GVL, and keep it for the duration of the C
 * call. They also keep mwrap from waking Ruby during a call that this would cancel.
 */
#include "hooks/gvl.h"

#include "base/next.h"
#include "hooks/enter.h"
#include "hooks/optional.h"
#include "locate/locate.h"
#include "locate/released_calls.h"
#include "vm/preexisting_threads.h"
#include "vm/vm.h"
#include "vm/waking.h"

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

/* A call of one of Ruby's three functions. */
struct release {
    int kind;
    void *next;
    struct released_call call;
    unblocker *unblock;
    void *unblock_data;
    int flags;
};

static VALUE pass_on(VALUE argument)
{
    struct release *release = (struct release *)argument;
    __typeof__(rb_nogvl) *with_flags = release->next;
    __typeof__(rb_thread_call_without_gvl) *without_flags = release->next;

    if (release->kind == NOGVL)
        return (VALUE)with_flags(run_released, &release->call, release->unblock,
                                 release->unblock_data, release->flags);
    return (VALUE)without_flags(run_released, &release->call, release->unblock,
                                release->unblock_data);
}

static void *release_gvl(struct release *release)
{
    return (void *)(mw_waking_would_cancel(release->call.function, release->unblock)
                        ? mw_without_waking(pass_on, (VALUE)release)
                        : pass_on((VALUE)release));
}

void *rb_nogvl(work *function, void *data, unblocker *unblock, void *unblock_data, int flags)
{
    void *next = mw_optional_next(&hooks[NOGVL], MW_CALLER);

    return release_gvl(
        &(struct release){NOGVL, next, prepare(function, data), unblock, unblock_data, flags});
}

void *rb_thread_call_without_gvl(work *function, void *data, unblocker *unblock, void *unblock_data)
{
    void *next = mw_optional_next(&hooks[WITHOUT_GVL], MW_CALLER);

    return release_gvl(
        &(struct release){WITHOUT_GVL, next, prepare(function, data), unblock, unblock_data});
}

void *rb_thread_call_without_gvl2(work *function, void *data, unblocker *unblock,
                                  void *unblock_data)
{
    void *next = mw_optional_next(&hooks[WITHOUT_GVL2], MW_CALLER);

    return release_gvl(
        &(struct release){WITHOUT_GVL2, next, prepare(function, data), unblock, unblock_data});
}
