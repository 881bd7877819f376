/* Mwrap::HeapPageBody. */
#include <math.h>
#include <stdio.h>

#include "base/guard.h"
#include "binding/binding.h"
#include "ledger/pages.h"
#include "vm/features.h"

static struct mw_page_stats read_stats(void)
{
    if (mw_is_tracking() && mw_why_off(MW_FEATURE_PAGES))
        rb_raise(rb_path2class("Mwrap::Error"), "cannot follow Ruby's heap pages, because %s.",
                 mw_why_off(MW_FEATURE_PAGES));

    uint8_t state = mw_suspend_hooks();
    struct mw_page_stats stats = mw_page_stats();

    mw_resume_hooks(state);
    return stats;
}

static size_t copy_pages(void *pages, size_t room, const void *unused)
{
    (void)unused;
    return mw_live_pages(pages, room);
}

static VALUE yield_pages(VALUE unused)
{
    struct mw_live_page page;
    VALUE pages = mw_copy_out(copy_pages, NULL, sizeof(page), read_stats().live);

    (void)unused;
    for (long at = 0; at < RSTRING_LEN(pages); at += sizeof(page)) {
        memcpy(&page, RSTRING_PTR(pages) + at, sizeof(page));
        rb_yield_values(2, ULONG2NUM(page.address), UINT2NUM(page.generation));
    }
    rb_str_resize(pages, 0);
    return Qnil;
}

static VALUE each(VALUE self)
{
    RETURN_ENUMERATOR(self, 0, NULL);
    return mw_quietly(yield_pages, Qnil);
}

static void set_span(VALUE hash, const char *kind, const char *name, VALUE value)
{
    char key[32];

    snprintf(key, sizeof(key), "%s_%s", kind, name);
    mw_hash_set(hash, key, value);
}

static void set_spans(VALUE hash, const char *kind, const struct mw_spans *spans)
{
    set_span(hash, kind, "max", LONG2NUM(spans->max));
    set_span(hash, kind, "min", LONG2NUM(spans->min));
    set_span(hash, kind, "mean", rb_float_new(spans->count ? spans->mean : INFINITY));
    set_span(hash, kind, "stddev", rb_float_new(mw_spans_stddev(spans)));
}

static VALUE page_stat(int argc, VALUE *argv, VALUE self)
{
    (void)self;
    rb_check_arity(argc, 0, 1);

    VALUE hash = argc > 0 && !NIL_P(argv[0]) ? rb_convert_type(argv[0], T_HASH, "Hash", "to_hash")
                                             : rb_hash_new();
    struct mw_page_stats stats = read_stats();

    set_spans(hash, "lifespan", &stats.lifespans);
    set_spans(hash, "deathspan", &stats.deathspans);
    mw_hash_set(hash, "resurrects", ULONG2NUM(stats.deathspans.count));
    return hash;
}

void mw_define_heap_page_body(VALUE mwrap)
{
    VALUE heap_page_body = rb_define_class_under(mwrap, "HeapPageBody", rb_cObject);

    rb_undef_alloc_func(heap_page_body);
    rb_define_singleton_method(heap_page_body, "each", each, 0);
    rb_define_singleton_method(heap_page_body, "stat", page_stat, -1);
}
