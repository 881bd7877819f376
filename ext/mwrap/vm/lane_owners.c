#include "vm/lane_owners.h"

#include "ledger/runs.h"
#include "vm/ruby_api.h"

/* Apart from the rest, because an enumerator searches it. */
static _Atomic VALUE threads[MW_MAX_LANES + 1];
static struct {
    const struct mw_context *context;
    VALUE scope;
    bool runs_the_others;
} lanes[MW_MAX_LANES + 1];

static ID each;
static size_t fiber_stack_words;

void mw_lane_owners_init(void)
{
    VALUE sizes = rb_const_get(rb_path2class("RubyVM"), rb_intern("DEFAULT_PARAMS"));
    VALUE stack_size = rb_hash_lookup(sizes, ID2SYM(rb_intern("fiber_vm_stack_size")));

    each = rb_intern("each");
    fiber_stack_words = FIXNUM_P(stack_size) ? FIX2LONG(stack_size) / sizeof(VALUE) : 0;
}

unsigned mw_lane_take(const struct mw_context *context)
{
    unsigned lane = mw_lane_open();

    if (!lane)
        return 0;
    lanes[lane].context = context;
    lanes[lane].scope = Qnil;
    /* Only the size of its stack tells a thread's first fiber from the others. */
    lanes[lane].runs_the_others = context && context->stack_words != fiber_stack_words;
    MW_STORE(threads[lane], rb_thread_current());
    return lane;
}

void mw_lane_give_back(unsigned lane)
{
    MW_STORE(threads[lane], 0);
    mw_lane_close(lane);
}

bool mw_lane_is_owned_by(unsigned lane, const struct mw_context *context)
{
    return lane && lanes[lane].context == context;
}

void mw_lane_see_measure(unsigned lane)
{
    lanes[lane].runs_the_others = true;
}

void mw_lane_see_scope(unsigned lane, const struct mw_context *context, uintptr_t scope)
{
    if (mw_lane_is_owned_by(lane, context))
        lanes[lane].scope = scope;
}

uintptr_t mw_enumerators_callers_scope(const struct mw_context *context)
{
    if (!context || !mw_context_is_enumerators(context, each))
        return Qnil;

    VALUE thread = rb_thread_current();
    unsigned found = 0;

    for (unsigned lane = mw_last_lane(); lane > 0; lane--) {
        if (MW_LOAD(threads[lane]) != thread)
            continue;
        if (found)
            return Qnil;
        found = lane;
    }
    return found && lanes[found].runs_the_others ? lanes[found].scope : Qnil;
}
