#include "vm/object_tracing.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/say.h"
#include "vm/ruby_api.h"

static _Atomic unsigned users;
static VALUE ractor_watch;
static const char crash_reason[] =
    "this Ruby crashes if it traces objects beside Ractors. Use 3.1.4, 3.2.3 or later";

static VALUE call(const char *method, int count, VALUE argument)
{
    return rb_funcallv(rb_path2class("ObjectSpace"), rb_intern(method), count, &argument);
}

static VALUE ignore_constant(VALUE self, VALUE name)
{
    (void)self, (void)name;
    return Qnil;
}

static VALUE run_init(VALUE init)
{
    ((void (*)(void))init)();
    return Qnil;
}

static VALUE restore_const_added(VALUE module)
{
    rb_remove_method(rb_singleton_class(module), "const_added");
    return Qnil;
}

/*
 * Zeitwerk defines const_added on every module, and takes a Mutex in it. It is hidden while
 * objspace defines its constants.
 */
static void init_without_const_added(void (*init)(void))
{
    VALUE module = rb_path2class("ObjectSpace");

    rb_define_singleton_method(module, "const_added", ignore_constant, 1);
    rb_ensure(run_init, (VALUE)init, restore_const_added, module);
}

/* Loads the library by hand, because `require` takes a Mutex, which a postponed job may not. */
void mw_objspace_load(void)
{
    if (rb_respond_to(rb_path2class("ObjectSpace"), rb_intern("trace_object_allocations_start")))
        return;

    VALUE feature = rb_str_new_cstr("objspace.so");
    VALUE found = rb_funcallv(rb_gv_get("$:"), rb_intern("resolve_feature_path"), 1, &feature);
    VALUE path = RB_TYPE_P(found, RUBY_T_ARRAY) ? rb_ary_entry(found, 1) : feature;
    void *library = path == feature ? NULL : dlopen(StringValueCStr(path), RTLD_LAZY);
    void (*init)(void) = library ? dlsym(library, "Init_objspace") : NULL;

    if (!init)
        rb_raise(rb_eLoadError, "Ruby's objspace library cannot be loaded");
    init_without_const_added(init);
    rb_ary_push(rb_gv_get("$LOADED_FEATURES"), path);
}

/* Bug 18464: before 3.1.4 and 3.2.3, a new Ractor crashes if there is a hook on new objects. */
static bool crashes_beside_ractors(void)
{
    long patch = strtol(strrchr(ruby_version, '.') + 1, NULL, 10);

    return (MW_RUBY_VERSION == 301 && patch < 4) || (MW_RUBY_VERSION == 302 && patch < 3);
}

/* If nobody else is tracing, the records are cleared, or new objects would get the lines of the old
 * ones whose slots they reuse. */
static VALUE stop(VALUE unused)
{
    (void)unused;
    users = 0;
    if (ractor_watch)
        rb_funcallv(ractor_watch, rb_intern("disable"), 0, NULL);
    call("trace_object_allocations_stop", 0, Qnil);
    if (NIL_P(call("allocation_generation", 1, rb_hash_new())))
        call("trace_object_allocations_clear", 0, Qnil);
    return Qnil;
}

static void before_new_ractor(VALUE watch, void *unused)
{
    (void)watch, (void)unused;
    if (users & MW_TRACE_FOR_DUMPS)
        mw_say("objects are no longer traced: %s.", crash_reason);
    stop(Qnil);
}

/* A TracePoint on that one method leaves the program's classes and backtraces as they are. */
static void watch_for_ractors(VALUE ractor_class)
{
    VALUE options = rb_hash_new();

    if (!ractor_watch) {
        ractor_watch = rb_tracepoint_new(0, RUBY_EVENT_CALL, before_new_ractor, NULL);
        rb_gc_register_mark_object(ractor_watch);
    }
    rb_hash_aset(options, rb_id2sym(rb_intern("target")),
                 rb_obj_method(ractor_class, rb_id2sym(rb_intern("new"))));
    rb_funcallv_kw(ractor_watch, rb_intern("enable"), 1, &options, RB_PASS_KEYWORDS);
}

static VALUE start(VALUE user)
{
    VALUE ractor_class = rb_path2class("Ractor");

    mw_objspace_load();
    if (crashes_beside_ractors()) {
        if (rb_funcallv(ractor_class, rb_intern("count"), 0, NULL) != INT2FIX(1))
            return Qnil;
        watch_for_ractors(ractor_class);
    }
    call("trace_object_allocations_start", 0, Qnil);
    users = (unsigned)user;
    return Qnil;
}

const char *mw_object_tracing_set(enum mw_tracing_user user, bool is_wanted)
{
    unsigned wanted = is_wanted ? users | user : users & ~user;
    int raised = 0;

    if (users && wanted)
        users = wanted;
    else if (users != wanted)
        rb_protect(wanted ? start : stop, user, &raised);
    if (raised)
        rb_set_errinfo(Qnil);
    return users == wanted ? NULL
           : raised        ? "Ruby's objspace library could not be loaded"
                           : crash_reason;
}

static void on_first_file(rb_event_flag_t event, VALUE data, VALUE self, ID method, VALUE owner)
{
    (void)event, (void)data, (void)self, (void)method, (void)owner;
    rb_remove_event_hook(on_first_file);

    const char *problem = mw_object_tracing_set(MW_TRACE_FOR_DUMPS, true);
    if (problem)
        mw_say("objects are not traced: %s.", problem);
}

void mw_object_tracing_start_at_boot(void)
{
    if (mw_object_tracing_set(MW_TRACE_FOR_DUMPS, true))
        rb_add_event_hook(on_first_file, RUBY_EVENT_SCRIPT_COMPILED, Qnil);
}

bool mw_object_tracing_is_on(void)
{
    return users & MW_TRACE_FOR_DUMPS;
}
