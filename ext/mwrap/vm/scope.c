#include "vm/scope.h"

#include "ledger/runs.h"
#include "vm/lane_owners.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

_Atomic size_t mw_open_scopes;

static ID variable;
static _Atomic uint32_t changes;
static _Atomic(const char *) thread_in_own_call;

static MW_THREAD_LOCAL struct {
    const struct mw_context *context;
    uint32_t changes;
    struct mw_scope scope;
} last;

/* Where each field starts in the Fixnum. */
enum { TAG_AT = 1, LANE_AT = 17, USE_AT = 29, DEPTH_AT = 45 };

static VALUE pack(struct mw_scope scope)
{
    long use = scope.lane ? MW_LOAD(mw_lane_uses[scope.lane]) : 0;
    long packed = (long)scope.quiet_depth << DEPTH_AT | use << USE_AT |
                  (long)scope.lane << LANE_AT | (long)scope.tag << TAG_AT | scope.quiet;
    return packed ? LONG2FIX(packed) : Qnil;
}

/* A program may copy its fiber-locals to a thread that outlives the run, as Rails' streams do. */
static struct mw_scope unpack(VALUE value)
{
    long packed = FIXNUM_P(value) ? FIX2LONG(value) : 0;
    uint16_t lane = (uint16_t)(packed >> LANE_AT) & MW_MAX_LANES;
    bool is_open = MW_LOAD(mw_lane_uses[lane]) == (uint16_t)(packed >> USE_AT);

    return (struct mw_scope){.quiet = packed & 1,
                             .tag = (uint16_t)(packed >> TAG_AT),
                             .lane = is_open ? lane : 0,
                             .quiet_depth = (uint32_t)(packed >> DEPTH_AT)};
}

void mw_scope_init(void)
{
    variable = rb_intern("__mwrap_scope__");
    mw_lane_owners_init();
}

struct mw_scope mw_scope_current(void)
{
    return unpack(rb_thread_local_aref(rb_thread_current(), variable));
}

/* Mwrap.quiet covers only its own fiber. */
static struct mw_scope in_effect(const struct mw_context *context, struct mw_scope own)
{
    if (own.quiet || own.tag || own.lane)
        return own;

    struct mw_scope callers = unpack(mw_enumerators_callers_scope(context));
    return callers.quiet ? own : callers;
}

struct mw_scope mw_scope_ask(const struct mw_context *context)
{
    uint32_t changes_now = MW_LOAD(changes);

    if (MW_LOAD(thread_in_own_call) == mw_thread_pointer())
        return (struct mw_scope){.quiet = true};
    if (!mw_scopes_are_open()) {
        last.scope = (struct mw_scope){0};
    } else if (!context || context != last.context || changes_now != last.changes) {
        /* Not kept, since it may yet prove to be an enumerator's. */
        if (context && mw_context_is_starting(context))
            return mw_scope_current();
        last.context = context;
        last.changes = changes_now;
        last.scope = in_effect(context, mw_scope_current());
    }
    return last.scope;
}

struct mw_scope mw_scope_recall(const struct mw_context *context)
{
    return mw_scopes_are_open() && context == last.context ? last.scope : (struct mw_scope){0};
}

const struct mw_scope *mw_scope_if_known(const struct mw_context *context)
{
    static const struct mw_scope none;

    if (!mw_scopes_are_open())
        return &none;
    return context == last.context && MW_LOAD(changes) == last.changes &&
                   MW_LOAD(thread_in_own_call) != mw_thread_pointer()
               ? &last.scope
               : NULL;
}

void mw_scope_begin_own_call(void)
{
    mw_open_scopes++;
    thread_in_own_call = mw_thread_pointer();
}

void mw_scope_end_own_call(void)
{
    thread_in_own_call = NULL;
    mw_open_scopes--;
}

/* The cache is set first, so that the variable's own storage is allocated in the new scope. */
static void set_scope(VALUE packed)
{
    struct mw_scope scope = unpack(packed);

    last.context = mw_vm_context();
    last.changes = ++changes;
    last.scope = in_effect(last.context, scope);
    mw_lane_see_scope(scope.lane, last.context, packed);
    rb_thread_local_aset(rb_thread_current(), variable, packed);
}

struct run {
    VALUE packed;
    VALUE (*body)(VALUE);
    VALUE argument;
};

static VALUE enter_and_run(VALUE argument)
{
    const struct run *run = (const struct run *)argument;

    set_scope(run->packed);
    return run->body(run->argument);
}

static VALUE leave(VALUE outer)
{
    mw_open_scopes--;
    set_scope(outer);
    return Qnil;
}

uintptr_t mw_scope_run(struct mw_scope scope, uintptr_t (*body)(uintptr_t), uintptr_t argument)
{
    struct run run = {pack(scope), body, argument};
    VALUE outer = pack(mw_scope_current());

    mw_open_scopes++;
    return rb_ensure(enter_and_run, (VALUE)&run, leave, outer);
}
