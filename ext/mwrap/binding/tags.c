/* The methods that begin and read runs: Mwrap.tag, and those behind Mwrap.usage and Mwrap.measure.
 */
#include <errno.h>

#include "base/guard.h"
#include "base/options.h"
#include "binding/binding.h"
#include "ledger/names.h"
#include "objects/sampler.h"
#include "runs/measure.h"
#include "runs/run_mappings.h"
#include "vm/gc.h"
#include "vm/lane_owners.h"
#include "vm/pc_cache.h"
#include "vm/scope.h"
#include "vm/vm.h"

enum { MAX_TAG_LENGTH = 256 };

struct call {
    struct mw_scope scope;
    VALUE guard; /* if this call opened the lane: an object that only its fiber's stack holds */
    bool resumes;
    bool began_run;
};

static uint32_t tag_number(const char *bytes, size_t length)
{
    static const char overflow[] = "(other tags)";
    uint32_t other = mw_name_number(&mw_tags, overflow, sizeof(overflow) - 1);
    uint32_t number = mw_name_number(&mw_tags, bytes, MW_MIN(length, MAX_TAG_LENGTH));

    return number ? number : other;
}

/* Ruby runs no ensure clause in a fiber that it collects. */
static void close_abandoned_lane(void *lane)
{
    int saved_errno = errno;
    uint8_t state = mw_suspend_hooks();

    mw_lane_give_back((unsigned)(uintptr_t)lane);
    mw_resume_hooks(state);
    errno = saved_errno;
}

static VALUE new_guard(VALUE unused)
{
    static const rb_data_type_t type = {"mwrap/lane", .function.dfree = close_abandoned_lane,
                                        .flags =
                                            RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};

    (void)unused;
    return rb_data_typed_object_wrap(0, NULL, &type);
}

static void begin_run(struct call *call, uint32_t measure)
{
    bool needs_lane = !mw_lane_is_owned_by(call->scope.lane, mw_vm_context());
    VALUE guard = needs_lane ? mw_scope_run((struct mw_scope){.quiet = true}, new_guard, Qnil) : 0;
    uint8_t state = mw_suspend_hooks();

    mw_pc_caches_init(true);
    if (needs_lane)
        call->scope.lane = (uint16_t)mw_lane_take(mw_vm_context());
    if (needs_lane && call->scope.lane) {
        call->guard = guard;
        RTYPEDDATA(guard)->data = (void *)(uintptr_t)call->scope.lane;
    }
    if (measure)
        mw_lane_see_measure(call->scope.lane);
    call->began_run = mw_run_begin(call->scope.lane,
                                   (struct mw_run_figures){call->scope.tag, measure, call->resumes},
                                   mw_sampler_begin_run());
    mw_resume_hooks(state);
}

static VALUE end_run(VALUE argument)
{
    const struct call *call = (const struct call *)argument;
    int saved_errno = errno;
    uint8_t state = mw_suspend_hooks();

    if (call->began_run) {
        mw_run_mappings_measure(call->scope.lane);
        mw_run_end(call->scope.lane);
    }
    if (call->guard) {
        RTYPEDDATA(call->guard)->data = NULL;
        mw_lane_give_back(call->scope.lane);
    }
    mw_resume_hooks(state);
    errno = saved_errno;
    return Qnil;
}

static VALUE yield_in_scope(VALUE call)
{
    return mw_scope_run(((const struct call *)call)->scope, mw_yield_nothing, Qnil);
}

static VALUE run_tagged(VALUE name, bool resumes)
{
    rb_need_block();
    name = RB_SYMBOL_P(name) ? rb_sym2str(name) : rb_string_value(&name);
    if (!mw_is_tracking())
        return mw_yield_nothing(Qnil);

    struct call call = {mw_scope_current(), .resumes = resumes};
    uint32_t outer_tag = call.scope.tag;
    uint8_t state = mw_suspend_hooks();

    call.scope.tag = tag_number(RSTRING_PTR(name), (size_t)RSTRING_LEN(name));
    mw_resume_hooks(state);
    /* The same tag again, as from a middleware that is in a stack twice, goes on with its run. */
    if ((call.scope.tag != outer_tag || !call.scope.lane) && mw_is_recording())
        begin_run(&call, 0);
    RB_GC_GUARD(name);
    return rb_ensure(yield_in_scope, (VALUE)&call, end_run, (VALUE)&call);
}

static VALUE tag(VALUE self, VALUE name)
{
    (void)self;
    return run_tagged(name, false);
}

static VALUE resume_tag(VALUE self, VALUE name)
{
    (void)self;
    return run_tagged(name, true);
}

/* The innermost run's peak, allocated bytes and microseconds so far, or nil. */
static VALUE usage(VALUE self)
{
    unsigned lane = mw_scope_current().lane;
    struct mw_run_figures figures;

    (void)self;
    if (!lane || !mw_is_recording())
        return Qnil;

    uint8_t state = mw_suspend_hooks();

    mw_run_mappings_measure(lane);

    bool is_open = mw_run_read(lane, &figures);

    mw_resume_hooks(state);
    return is_open ? rb_ary_new_from_args(3, ULL2NUM(figures.peak), ULL2NUM(figures.allocated),
                                          ULL2NUM(figures.duration))
                   : Qnil;
}

struct measured_call {
    struct call call;
    struct mw_measure outer;
    uint32_t number;
    bool recorded_all;
    bool began_sampling;
};

static VALUE end_measure(VALUE argument)
{
    struct measured_call *measured = (struct measured_call *)argument;

    end_run((VALUE)&measured->call);
    mw_measure_set(measured->outer);
    mw_sampler_record_all(measured->recorded_all);
    if (measured->began_sampling)
        mw_sampler_stop();
    return Qnil;
}

static VALUE yield_number(VALUE argument)
{
    const struct measured_call *measured = (const struct measured_call *)argument;

    return mw_scope_run(measured->call.scope, rb_yield, UINT2NUM(measured->number));
}

/* Yields the number that the measure has in a snapshot. `limit` may be 0. */
static VALUE measure(VALUE self, VALUE limit)
{
    static uint32_t measures;
    struct measured_call measured = {.number = ++measures,
                                     .began_sampling = !mw_sampler_interval()};
    struct mw_measure own = {0, (uint64_t)NUM2LONG(limit)};

    (void)self;
    rb_need_block();
    if (measured.began_sampling)
        mw_sampler_start(MW_ALL_OBJECTS);
    measured.recorded_all = mw_sampler_record_all(true);
    measured.call.scope = mw_scope_current();
    begin_run(&measured.call, measured.number);
    own.lane = measured.call.scope.lane;
    measured.outer = mw_measure_set(own);
    return rb_ensure(yield_number, (VALUE)&measured, end_measure, (VALUE)&measured);
}

/* Yields, so that all the block's frames lie below this one, and then clears what they left. */
static VALUE then_wipe_stack(RB_UNUSED_VAR(VALUE self))
{
    VALUE value = rb_yield(Qnil);

    mw_wipe_unused_stack();
    return value;
}

void mw_define_runs(VALUE mwrap, VALUE native)
{
    rb_define_singleton_method(mwrap, "tag", tag, 1);
    rb_define_singleton_method(native, "resume_tag", resume_tag, 1);
    rb_define_singleton_method(native, "usage", usage, 0);
    rb_define_singleton_method(native, "then_wipe_stack", then_wipe_stack, 0);
    rb_define_singleton_method(native, "measure", measure, 1);
}
