/*
 * The methods that change how a Ruby block's allocations are recorded: Mwrap.quiet, Mwrap.tag, and
 * the one behind Mwrap.check.
 */
#include "base/guard.h"
#include "binding/binding.h"
#include "ledger/names.h"
#include "locate/locate.h"
#include "vm/object_tracing.h"
#include "vm/scope.h"

enum { MAX_TAG_LENGTH = 256 };

static VALUE quiet(VALUE self)
{
    struct mw_scope scope = mw_scope_current();

    (void)self;
    rb_need_block();
    scope.quiet = true;
    scope.quiet_depth++;
    return mw_scope_run(scope, rb_yield, UINT2NUM(scope.quiet_depth));
}

static uint32_t tag_number(const char *bytes, size_t length)
{
    static const char overflow[] = "(other tags)";
    uint8_t state = mw_suspend_hooks();
    uint32_t other = mw_name_number(&mw_tags, overflow, sizeof(overflow) - 1);
    uint32_t number = mw_name_number(&mw_tags, bytes, MW_MIN(length, MAX_TAG_LENGTH));

    mw_resume_hooks(state);
    return number ? number : other;
}

static VALUE yield_nothing(VALUE unused)
{
    (void)unused;
    return rb_yield_values2(0, NULL);
}

static VALUE tag(VALUE self, VALUE name)
{
    (void)self;
    rb_need_block();
    name = RB_SYMBOL_P(name) ? rb_sym2str(name) : rb_string_value(&name);
    if (!mw_is_tracking())
        return yield_nothing(Qnil);

    struct mw_scope scope = mw_scope_current();
    scope.tag = tag_number(RSTRING_PTR(name), (size_t)RSTRING_LEN(name));
    RB_GC_GUARD(name);
    return mw_scope_run(scope, yield_nothing, Qnil);
}

static VALUE end_check(VALUE unused)
{
    (void)unused;
    mw_locate_end_check();
    return Qnil;
}

static VALUE with_whole_stacks(VALUE self)
{
    (void)self;
    rb_need_block();
    mw_locate_begin_check();
    return rb_ensure(yield_nothing, Qnil, end_check, Qnil);
}

static VALUE end_tracing(VALUE unused)
{
    (void)unused;
    mw_object_tracing_set(MW_TRACE_FOR_CHECK, false);
    return Qnil;
}

static VALUE with_object_tracing(VALUE self)
{
    (void)self;
    rb_need_block();
    mw_object_tracing_set(MW_TRACE_FOR_CHECK, true);
    return rb_ensure(yield_nothing, Qnil, end_tracing, Qnil);
}

void mw_define_scopes(VALUE mwrap, VALUE native)
{
    rb_define_singleton_method(mwrap, "quiet", quiet, 0);
    rb_define_singleton_method(mwrap, "tag", tag, 1);
    rb_define_singleton_method(native, "with_whole_stacks", with_whole_stacks, 0);
    rb_define_singleton_method(native, "with_object_tracing", with_object_tracing, 0);
}
