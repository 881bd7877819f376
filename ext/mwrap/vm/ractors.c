#include "vm/ractors.h"

#include <stdlib.h>
#include <string.h>

#include "vm/ruby_api.h"
#include "vm/vm.h"

static void (*watchers[MW_RACTOR_WATCHERS])(void);
static VALUE trace_point;
static bool is_watching;

/*
 * The TracePoint then stays on for good. Disabling it frees the method's list of hooks, which Ruby
 * still reads for the method's first line, and other Ractors may read at any time.
 */
static _Atomic bool has_fired;

bool mw_ractors_need_watching(void)
{
    long patch = strtol(strrchr(ruby_version, '.') + 1, NULL, 10);

    return (MW_RUBY_VERSION == 301 && patch < 4) || (MW_RUBY_VERSION == 302 && patch < 3);
}

bool mw_ractors_are_running(void)
{
    return rb_funcallv(rb_cRactor, rb_intern("count"), 0, NULL) != INT2FIX(1);
}

static void before_new_ractor(VALUE self, void *unused)
{
    (void)self, (void)unused;
    has_fired = true;
    for (unsigned i = 0; i < MW_RACTOR_WATCHERS; i++) {
        if (watchers[i])
            watchers[i]();
    }
}

/* A TracePoint on that one method leaves the program's classes and backtraces as they are. */
static void begin_watching(void)
{
    VALUE options = rb_hash_new();

    if (!trace_point) {
        trace_point = rb_tracepoint_new(0, RUBY_EVENT_CALL, before_new_ractor, NULL);
        mw_vm_keep_object(trace_point);
    }
    rb_hash_aset(options, rb_id2sym(rb_intern("target")),
                 rb_obj_method(rb_cRactor, rb_id2sym(rb_intern("new"))));
    rb_funcallv_kw(trace_point, rb_intern("enable"), 1, &options, RB_PASS_KEYWORDS);
}

bool mw_ractors_watch(enum mw_ractor_watcher watcher, void (*remove_hooks)(void))
{
    if (!mw_ractors_need_watching())
        return true;
    if (remove_hooks && mw_ractors_are_running())
        return false;
    watchers[watcher] = remove_hooks;

    bool is_needed = has_fired || watchers[MW_WATCH_FOR_TRACING] || watchers[MW_WATCH_FOR_SAMPLING];

    if (is_needed && !is_watching)
        begin_watching();
    else if (!is_needed && is_watching)
        rb_funcallv(trace_point, rb_intern("disable"), 0, NULL);
    is_watching = is_needed;
    return true;
}
