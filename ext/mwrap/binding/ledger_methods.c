/* Mwrap.each, .dump, .reset and the totals. */
#include "base/guard.h"
#include "binding/binding.h"
#include "ledger/sites.h"
#include "snapshot/dump.h"
#include "snapshot/location.h"

struct selection {
    int64_t min;
    VALUE output;
    void (*visit)(struct selection *selection, uint32_t site, const struct mw_tally *tally);
};

/* Sites that are added during the walk are left out, so that the walk always ends. */
static VALUE visit_sites(VALUE argument)
{
    struct selection *selection = (struct selection *)argument;
    uint32_t end = mw_is_tracking() ? mw_sites_end() : 0;

    for (uint32_t site = MW_SITE_DROPPED; site < end; site++) {
        struct mw_tally tally = mw_read_tally(site);

        if (tally.ever_allocated && (int64_t)tally.total > selection->min)
            selection->visit(selection, site, &tally);
    }
    return Qnil;
}

static int64_t minimum(VALUE value)
{
    return NIL_P(value) ? 0 : NUM2LONG(value);
}

static void yield_site(struct selection *selection, uint32_t site, const struct mw_tally *tally)
{
    const VALUE values[] = {
        mw_location_string(site), ULONG2NUM(tally->total),     ULONG2NUM(tally->allocations),
        ULONG2NUM(tally->frees),  ULONG2NUM(tally->age_total), ULONG2NUM(tally->max_age),
    };

    (void)selection;
    rb_yield_values2(MW_COUNT(values), values);
}

static VALUE each(int argc, VALUE *argv, VALUE self)
{
    rb_check_arity(argc, 0, 1);

    struct selection selection = {minimum(argc > 0 ? argv[0] : Qnil), Qnil, yield_site};
    RETURN_ENUMERATOR(self, argc, argv);
    return mw_quietly(visit_sites, (VALUE)&selection);
}

static void append_site(struct selection *selection, uint32_t site, const struct mw_tally *tally)
{
    VALUE output = selection->output;
    long length = RSTRING_LEN(output);

    if (rb_str_capacity(output) < (size_t)length + MW_MAX_LINE)
        rb_str_modify_expand(output, length + MW_MAX_LINE);

    struct mw_text line = {.bytes = RSTRING_PTR(output) + length, .capacity = MW_MAX_LINE};
    mw_dump_line(&line, site, tally);
    rb_str_set_len(output, length + (long)line.length);
}

struct dump {
    VALUE target;
    int64_t min;
};

/* Writes everything in one call, because each write to a Pathname replaces the file. */
static VALUE write_dump(VALUE argument)
{
    const struct dump *dump = (const struct dump *)argument;
    struct selection selection = {dump->min, rb_utf8_str_new(NULL, 0), append_site};

    visit_sites((VALUE)&selection);
    RB_ENC_CODERANGE_CLEAR(selection.output);
    if (RSTRING_LEN(selection.output) > 0)
        rb_funcallv(dump->target, rb_intern("write"), 1, &selection.output);
    if (rb_respond_to(dump->target, rb_intern("flush")))
        rb_funcallv(dump->target, rb_intern("flush"), 0, NULL);
    return Qnil;
}

static VALUE writable(VALUE target)
{
    if (NIL_P(target))
        return rb_gv_get("$stderr");
    if (rb_respond_to(target, rb_intern("write")))
        return target;
    if (rb_respond_to(target, rb_intern("to_io")))
        return rb_io_get_io(target);
    rb_raise(rb_eTypeError, "cannot dump to %" PRIsVALUE ": pass an IO, or anything with #write",
             rb_obj_class(target));
}

static VALUE dump(int argc, VALUE *argv, VALUE self)
{
    (void)self;
    rb_check_arity(argc, 0, 2);

    struct dump dump = {writable(argc > 0 ? argv[0] : Qnil), minimum(argc > 1 ? argv[1] : Qnil)};
    return mw_quietly(write_dump, (VALUE)&dump);
}

static VALUE reset(VALUE self)
{
    (void)self;
    if (mw_is_tracking()) {
        uint8_t state = mw_suspend_hooks();
        mw_tally_reset();
        mw_resume_hooks(state);
    }
    return Qnil;
}

static struct mw_totals read_totals(void)
{
    if (!mw_is_tracking())
        return (struct mw_totals){0};

    uint8_t state = mw_suspend_hooks();
    struct mw_totals totals = mw_tally_totals();
    mw_resume_hooks(state);
    return totals;
}

static VALUE total_bytes_allocated(VALUE self)
{
    (void)self;
    return ULONG2NUM(read_totals().allocated);
}

static VALUE total_bytes_freed(VALUE self)
{
    (void)self;
    return ULONG2NUM(read_totals().freed);
}

static VALUE is_tracking(VALUE self)
{
    (void)self;
    return mw_is_recording() ? Qtrue : Qfalse;
}

void mw_define_ledger_methods(VALUE mwrap)
{
    rb_define_singleton_method(mwrap, "each", each, -1);
    rb_define_singleton_method(mwrap, "dump", dump, -1);
    rb_define_singleton_method(mwrap, "reset", reset, 0);
    rb_define_singleton_method(mwrap, "clear", reset, 0);
    rb_define_singleton_method(mwrap, "total_bytes_allocated", total_bytes_allocated, 0);
    rb_define_singleton_method(mwrap, "total_bytes_freed", total_bytes_freed, 0);
    rb_define_singleton_method(mwrap, "tracking?", is_tracking, 0);
}
