/* Mwrap[] and Mwrap::SourceLocation, a live view of one site. */
#include <math.h>

#include "base/guard.h"
#include "binding/binding.h"
#include "ledger/sites.h"
#include "snapshot/location.h"
#include "vm/vm.h"

/* The data pointer is the site's number, so a view allocates nothing. */
static const rb_data_type_t view_type = {
    .wrap_struct_name = "Mwrap::SourceLocation",
    .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED | RUBY_TYPED_FROZEN_SHAREABLE,
};

static VALUE view_class;

static uint32_t site_of(VALUE view)
{
    return (uint32_t)(uintptr_t)rb_check_typeddata(view, &view_type);
}

static VALUE find(VALUE self, VALUE location)
{
    (void)self;
    StringValue(location);
    if (!mw_is_tracking())
        return Qnil;

    uint8_t state = mw_suspend_hooks();
    uint32_t site = mw_location_find(RSTRING_PTR(location), (size_t)RSTRING_LEN(location));
    mw_resume_hooks(state);
    RB_GC_GUARD(location);
    if (site == MW_SITE_NONE)
        return Qnil;
    return rb_data_typed_object_wrap(view_class, (void *)(uintptr_t)site, &view_type);
}

static VALUE name(VALUE self)
{
    return mw_location_string(site_of(self));
}

static VALUE total(VALUE self)
{
    return ULONG2NUM(mw_read_tally(site_of(self)).total);
}

static VALUE allocations(VALUE self)
{
    return ULONG2NUM(mw_read_tally(site_of(self)).allocations);
}

static VALUE frees(VALUE self)
{
    return ULONG2NUM(mw_read_tally(site_of(self)).frees);
}

static VALUE max_lifespan(VALUE self)
{
    return ULONG2NUM(mw_read_tally(site_of(self)).max_age);
}

static VALUE mean_lifespan(VALUE self)
{
    struct mw_tally tally = mw_read_tally(site_of(self));
    return rb_float_new(tally.frees ? (double)tally.age_total / (double)tally.frees : INFINITY);
}

static VALUE live_bytes(VALUE self)
{
    return ULONG2NUM(mw_read_tally(site_of(self)).live_bytes);
}

static VALUE live_blocks(VALUE self)
{
    return ULONG2NUM(mw_read_tally(site_of(self)).live_blocks);
}

static size_t copy_blocks(void *blocks, size_t room, const void *site)
{
    return mw_tally_live_blocks(*(const uint32_t *)site, mw_vm_generation(), blocks, room);
}

static VALUE yield_blocks(VALUE self)
{
    uint32_t site = site_of(self);
    struct mw_live_block block;
    VALUE blocks = mw_copy_out(copy_blocks, &site, sizeof(block), mw_read_tally(site).live_blocks);

    for (long at = 0; at < RSTRING_LEN(blocks); at += sizeof(block)) {
        memcpy(&block, RSTRING_PTR(blocks) + at, sizeof(block));
        rb_yield_values(2, ULONG2NUM(block.size), UINT2NUM(block.generation));
    }
    rb_str_resize(blocks, 0);
    return self;
}

static VALUE enumerator_size(VALUE self, VALUE arguments, VALUE enumerator)
{
    (void)arguments, (void)enumerator;
    return live_blocks(self);
}

static VALUE each(VALUE self)
{
    RETURN_SIZED_ENUMERATOR(self, 0, NULL, enumerator_size);
    return mw_quietly(yield_blocks, self);
}

void mw_define_source_location(VALUE mwrap)
{
    view_class = rb_define_class_under(mwrap, "SourceLocation", rb_cObject);
    rb_gc_register_mark_object(view_class);
    rb_undef_alloc_func(view_class);

    rb_define_singleton_method(mwrap, "[]", find, 1);
    rb_define_method(view_class, "name", name, 0);
    rb_define_method(view_class, "total", total, 0);
    rb_define_method(view_class, "allocations", allocations, 0);
    rb_define_method(view_class, "frees", frees, 0);
    rb_define_method(view_class, "mean_lifespan", mean_lifespan, 0);
    rb_define_method(view_class, "max_lifespan", max_lifespan, 0);
    rb_define_method(view_class, "live_bytes", live_bytes, 0);
    rb_define_method(view_class, "live_blocks", live_blocks, 0);
    rb_define_method(view_class, "each", each, 0);
}
