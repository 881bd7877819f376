#include "binding/binding.h"

#include <dlfcn.h>

#include "base/guard.h"
#include "base/next.h"
#include "base/say.h"
#include "base/settings.h"
#include "lifecycle/boot.h"
#include "lifecycle/exit.h"
#include "lifecycle/load.h"
#include "snapshot/location.h"
#include "vm/features.h"
#include "vm/scope.h"
#include "vm/vm.h"

VALUE mw_quietly(VALUE (*body)(VALUE), VALUE argument)
{
    struct mw_scope scope = mw_scope_current();

    /* A frozen thread can have no fiber-local variable. */
    if (scope.quiet || RB_OBJ_FROZEN(rb_thread_current()))
        return body(argument);
    scope.quiet = true;
    return mw_scope_run(scope, body, argument);
}

struct mw_tally mw_read_tally(uint32_t site)
{
    uint8_t state = mw_suspend_hooks();
    struct mw_tally tally = mw_tally_site(site);

    mw_resume_hooks(state);
    return tally;
}

VALUE mw_location_string(uint32_t site)
{
    char buffer[MW_MAX_LINE / 4];
    struct mw_text text = {.bytes = buffer, .capacity = sizeof(buffer)};

    mw_location_add(&text, site);

    VALUE string = rb_utf8_str_new(text.bytes, (long)text.length);
    if (rb_enc_str_coderange(string) == RUBY_ENC_CODERANGE_BROKEN)
        string = rb_str_new(text.bytes, (long)text.length);
    return rb_obj_freeze(string);
}

VALUE mw_copy_out(mw_copier *copy, const void *argument, size_t item_size, size_t expected)
{
    for (;;) {
        size_t room = expected + expected / 8 + 64;
        VALUE items = rb_str_new(NULL, (long)(room * item_size));
        uint8_t state = mw_suspend_hooks();

        expected = copy(RSTRING_PTR(items), room, argument);
        mw_resume_hooks(state);
        if (expected <= room) {
            rb_str_set_len(items, (long)(expected * item_size));
            return items;
        }
    }
}

static VALUE lock_a_mutex(VALUE unused)
{
    (void)unused;
    rb_mutex_unlock(rb_mutex_lock(rb_mutex_new()));
    return Qtrue;
}

/* Ruby tells this only by forbidding a Mutex there. Finalizers count too. */
static bool is_in_a_trap(void)
{
    return !RTEST(rb_rescue2(lock_a_mutex, Qnil, NULL, Qnil, rb_eThreadError, (VALUE)0));
}

/* A trap interrupts its task anywhere, and no other task may run at such a point. */
VALUE mw_scheduler_for_pauses(void)
{
    VALUE scheduler = rb_fiber_scheduler_current();

    return NIL_P(scheduler) || is_in_a_trap() ? Qnil : scheduler;
}

void mw_pause(VALUE scheduler, long microseconds)
{
    if (NIL_P(scheduler))
        rb_thread_wait_for((struct timeval){.tv_usec = microseconds});
    else
        rb_fiber_scheduler_kernel_sleep(scheduler, rb_float_new((double)microseconds / 1e6));
}

void mw_hash_set(VALUE hash, const char *key, VALUE value)
{
    rb_hash_aset(hash, rb_id2sym(rb_intern(key)), value);
}

static bool can_call_this_ruby(void)
{
    if (!mw_has_ruby()) {
        mw_say("Ruby was loaded after mwrap.so, so its lines and the Mwrap module are out of "
               "reach. Add libruby to LD_PRELOAD, after mwrap.so.");
        return false;
    }
    mw_problem_say();
    return ruby_api_version[0] * 100 + ruby_api_version[1] == MW_RUBY_VERSION;
}

/*
 * `require` may have loaded a different mwrap.so from the preloaded one. Only the preloaded one has
 * the ledger, so it must define the methods.
 */
static bool preloaded_copy_defined_it(VALUE mwrap)
{
    void (*init)(void) = dlsym(RTLD_DEFAULT, "Init_mwrap");

    if (init && !mw_is_own_address(init))
        init();
    return rb_const_defined_at(mwrap, rb_intern("Native"));
}

MW_EXPORT void Init_mwrap(void);

void Init_mwrap(void)
{
    if (!can_call_this_ruby())
        return;

    VALUE mwrap = rb_define_module("Mwrap");
    if (preloaded_copy_defined_it(mwrap))
        return;

    rb_ext_ractor_safe(true);
    mw_features_check_gc();
    if (mw_is_tracking()) {
        mw_boot();
        mw_boot_start_threads();
    }
    mw_exit_allow_summary(false);
    mw_scope_init();
    mw_define_ledger_methods(mwrap);
    mw_define_source_location(mwrap);
    mw_define_heap_page_body(mwrap);

    VALUE native = mw_define_native(mwrap);
    mw_define_scopes(mwrap, native);
    mw_define_runs(mwrap, native);
    mw_define_inspection(native);
    mw_define_tools(native);
}
