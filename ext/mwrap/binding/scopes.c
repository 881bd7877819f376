/*
 * The methods that change how a Ruby block's allocations are recorded: Mwrap.quiet, and
 * those behind Mwrap.check.
 */
#include "binding/binding.h"
#include "locate/locate.h"
#include "vm/object_tracing.h"
#include "vm/scope.h"

static VALUE quiet(VALUE self)
{
    struct mw_scope scope = mw_scope_current();

    (void)self;
    rb_need_block();
    scope.quiet = true;
    scope.quiet_depth++;
    return mw_scope_run(scope, rb_yield, UINT2NUM(scope.quiet_depth));
}

static VALUE is_quiet(VALUE self)
{
    (void)self;
    return mw_scope_current().quiet ? Qtrue : Qfalse;
}

VALUE mw_yield_nothing(VALUE unused)
{
    (void)unused;
    return rb_yield_values2(0, NULL);
}

static VALUE without_quiet(VALUE self)
{
    struct mw_scope scope = mw_scope_current();

    (void)self;
    rb_need_block();
    scope.quiet = false;
    scope.quiet_depth = 0;
    return mw_scope_run(scope, mw_yield_nothing, Qnil);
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
    return rb_ensure(mw_yield_nothing, Qnil, end_check, Qnil);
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
    return rb_ensure(mw_yield_nothing, Qnil, end_tracing, Qnil);
}

void mw_define_scopes(VALUE mwrap, VALUE native)
{
    rb_define_singleton_method(mwrap, "quiet", quiet, 0);
    rb_define_singleton_method(native, "quiet?", is_quiet, 0);
    rb_define_singleton_method(native, "without_quiet", without_quiet, 0);
    rb_define_singleton_method(native, "with_whole_stacks", with_whole_stacks, 0);
    rb_define_singleton_method(native, "with_object_tracing", with_object_tracing, 0);
}
