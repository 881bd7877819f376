#include "vm/enumerators.h"

#include "ledger/runs.h"
#include "vm/ruby_api.h"

/* Only its own thread reads the rest of a lane. */
static _Atomic VALUE threads[MW_MAX_LANES + 1];
static struct {
    const struct mw_context *context;
    VALUE scope;
    bool runs_the_others;
} lanes[MW_MAX_LANES + 1];
static _Atomic unsigned last_lane;

static ID each;
static size_t fiber_stack_words;

void mw_enumerators_init(void)
{
    VALUE sizes = rb_const_get(rb_path2class("RubyVM"), rb_intern("DEFAULT_PARAMS"));
    VALUE stack_size = rb_hash_lookup(sizes, ID2SYM(rb_intern("fiber_vm_stack_size")));

    each = rb_intern("each");
    fiber_stack_words = FIXNUM_P(stack_size) ? FIX2LONG(stack_size) / sizeof(VALUE) : 0;
}

void mw_enumerators_see_run(unsigned lane, const struct mw_context *context, bool measures)
{
    if (!lane || !context)
        return;
    if (!MW_LOAD(threads[lane])) {
        lanes[lane].context = context;
        lanes[lane].scope = Qnil;
        /* Only the size of its stack tells a thread's first fiber from the others. */
        lanes[lane].runs_the_others = context->stack_words != fiber_stack_words;
        MW_STORE(threads[lane], rb_thread_current());
    }
    lanes[lane].runs_the_others |= measures;
    for (unsigned seen = MW_LOAD(last_lane); seen < lane;)
        atomic_compare_exchange_weak(&last_lane, &seen, lane);
}

void mw_enumerators_forget(unsigned lane)
{
    MW_STORE(threads[lane], 0);
}

/* A thread that has a copy of another's fiber-locals has its lane too. */
void mw_enumerators_see_scope(unsigned lane, const struct mw_context *context, uintptr_t scope)
{
    if (lane && MW_LOAD(threads[lane]) == rb_thread_current() && lanes[lane].context == context)
        lanes[lane].scope = scope;
}

uintptr_t mw_enumerators_callers_scope(const struct mw_context *context)
{
    if (!context || !mw_context_is_enumerators(context, each))
        return Qnil;

    VALUE thread = rb_thread_current();
    unsigned found = 0;

    for (unsigned lane = MW_LOAD(last_lane); lane > 0; lane--) {
        if (MW_LOAD(threads[lane]) != thread)
            continue;
        if (found)
            return Qnil;
        found = lane;
    }
    return found && lanes[found].runs_the_others ? lanes[found].scope : Qnil;
}
