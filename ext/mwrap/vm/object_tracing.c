#include "vm/object_tracing.h"

#include <dlfcn.h>

#include "base/say.h"
#include "vm/features.h"
#include "vm/ractors.h"
#include "vm/ruby_api.h"

static _Atomic unsigned users;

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

/* If nobody else is tracing, the records are cleared, or new objects would get the lines of the old
 * ones whose slots they reuse. */
static VALUE stop(VALUE unused)
{
    (void)unused;
    users = 0;
    mw_ractors_watch(MW_WATCH_FOR_TRACING, NULL);
    call("trace_object_allocations_stop", 0, Qnil);
    if (NIL_P(call("allocation_generation", 1, rb_hash_new())))
        call("trace_object_allocations_clear", 0, Qnil);
    return Qnil;
}

static void before_new_ractor(void)
{
    if (users & MW_TRACE_FOR_DUMPS)
        mw_say("objects are no longer traced: %s.", MW_RACTOR_CRASH);
    stop(Qnil);
}

static VALUE start(VALUE user)
{
    mw_objspace_load();
    if (!mw_ractors_watch(MW_WATCH_FOR_TRACING, before_new_ractor))
        return Qnil;
    call("trace_object_allocations_start", 0, Qnil);
    users = (unsigned)user;
    return Qnil;
}

const char *mw_object_tracing_set(enum mw_tracing_user user, bool is_wanted)
{
    unsigned wanted = is_wanted ? users | user : users & ~user;
    int raised = 0;

    if (is_wanted && user == MW_TRACE_FOR_DUMPS && mw_why_off(MW_FEATURE_HEAP))
        return mw_why_off(MW_FEATURE_HEAP);
    if (users && wanted)
        users = wanted;
    else if (users != wanted)
        rb_protect(wanted ? start : stop, user, &raised);
    if (raised)
        rb_set_errinfo(Qnil);
    return users == wanted ? NULL
           : raised        ? "Ruby's objspace library could not be loaded"
                           : MW_RACTOR_CRASH;
}

bool mw_object_tracing_is_on(void)
{
    return users & MW_TRACE_FOR_DUMPS;
}
