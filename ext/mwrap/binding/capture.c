/* Mwrap.tag, the stacks of Mwrap.check, and the bytes behind Mwrap.snapshot. */
#include "binding/binding.h"
#include "hooks/guard.h"
#include "ledger/names.h"
#include "locate/locate.h"
#include "output/snapshot.h"
#include "vm/gc_stats.h"
#include "vm/scope.h"

enum { MAX_TAG_LENGTH = 256 };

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

static void *encode(void *buffer)
{
    uint8_t state = mw_suspend_hooks();

    mw_snapshot_encode(buffer, "call", NULL);
    mw_resume_hooks(state);
    return NULL;
}

/* Without the GVL, so that the program's other threads run on. */
static VALUE encode_to_string(VALUE argument)
{
    struct mw_buffer *buffer = (struct mw_buffer *)argument;

    mw_gc_stats_refresh();
    rb_thread_call_without_gvl(encode, buffer, NULL, NULL);
    if (buffer->failed)
        rb_raise(rb_eNoMemError, "no memory for a snapshot");
    return rb_str_new(buffer->bytes, (long)buffer->length);
}

static VALUE release(VALUE buffer)
{
    mw_buffer_release((struct mw_buffer *)buffer);
    return Qnil;
}

static VALUE take_snapshot(VALUE unused)
{
    struct mw_buffer buffer = {0};

    (void)unused;
    return rb_ensure(encode_to_string, (VALUE)&buffer, release, (VALUE)&buffer);
}

static VALUE snapshot(VALUE self)
{
    (void)self;
    return mw_is_recording() ? mw_quietly(take_snapshot, Qnil) : Qnil;
}

void mw_define_capture(VALUE mwrap, VALUE native)
{
    rb_define_singleton_method(mwrap, "tag", tag, 1);
    rb_define_singleton_method(native, "snapshot", snapshot, 0);
    rb_define_singleton_method(native, "with_whole_stacks", with_whole_stacks, 0);
}
