#include "vm/gc.h"

#include <string.h>

#include "base/guard.h"
#include "ledger/names.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

struct mw_gc_stat mw_gc_stats[MW_MAX_GC_STATS];
_Atomic unsigned mw_gc_stat_count;
_Atomic uint32_t mw_last_major_gc;
_Atomic bool mw_gc_was_disabled;

static _Atomic bool tells_of_major_gcs;

static int learn_key(VALUE key, VALUE value, VALUE unused)
{
    unsigned count = mw_gc_stat_count;

    (void)unused;
    if (count == MW_MAX_GC_STATS || !RB_STATIC_SYM_P(key) || !RB_FIXNUM_P(value))
        return ST_CONTINUE;

    VALUE text = rb_sym2str(key);
    uint8_t state = mw_suspend_hooks();
    const struct mw_name *name =
        mw_name_intern(&mw_labels, RSTRING_PTR(text), (size_t)RSTRING_LEN(text));
    mw_resume_hooks(state);
    if (name) {
        mw_gc_stats[count].symbol = key;
        mw_gc_stats[count].name = name->bytes;
        MW_PUBLISH(mw_gc_stat_count, count + 1);
    }
    return ST_CONTINUE;
}

/* Several GCs may have run since the last call, so a major one is taken to be the first of them. */
static void follow_major_gcs(void)
{
    static size_t majors_seen;
    static uint32_t count_seen;
    static uint32_t newest_major;
    static uint32_t count_at_major;
    size_t majors = rb_gc_stat(rb_id2sym(rb_intern("major_gc_count")));
    uint32_t count = (uint32_t)rb_gc_count();

    if (majors != majors_seen) {
        mw_last_major_gc = newest_major;
        newest_major = count_seen + 1;
        count_at_major = count;
    }
    if (count != count_at_major ||
        rb_gc_latest_gc_info(rb_id2sym(rb_intern("state"))) == rb_id2sym(rb_intern("none")))
        mw_last_major_gc = newest_major;
    majors_seen = majors;
    count_seen = count;
}

static bool has_key(VALUE hash, const char *key)
{
    return !NIL_P(rb_hash_lookup(hash, rb_id2sym(rb_intern(key))));
}

/* Each GC has its own keys, and Ruby raises when it is asked for any other. */
static void learn_keys(void)
{
    VALUE all = rb_hash_new();

    rb_gc_stat(all);
    rb_hash_foreach(all, learn_key, Qnil);
    if (has_key(all, "major_gc_count")) {
        rb_gc_latest_gc_info(all);
        tells_of_major_gcs = has_key(all, "state");
    }
}

void mw_gc_stats_refresh(void)
{
    static atomic_flag has_keys = ATOMIC_FLAG_INIT;

    if (!mw_vm_sees_main_gc() && !mw_vm_is_main_ractor())
        return;
    if (!atomic_flag_test_and_set(&has_keys))
        learn_keys();
    mw_vm_ask_generation();
    for (unsigned i = 0; i < MW_ACQUIRE(mw_gc_stat_count); i++)
        MW_STORE(mw_gc_stats[i].value, rb_gc_stat(mw_gc_stats[i].symbol));
    if (tells_of_major_gcs)
        follow_major_gcs();
}

/* A function of its own, so that the array is made only after the check for room. */
static MW_NOINLINE void wipe_below(void)
{
    char below[12 * 1024];

    explicit_bzero(below, sizeof(below));
}

void mw_wipe_unused_stack(void)
{
    if (!ruby_stack_check())
        wipe_below();
}

void mw_collect_garbage(bool even_if_disabled)
{
    /* Ruby tells only in a switch, and this one lets no other Ractor collect meanwhile. */
    VALUE was_disabled = rb_gc_disable();

    mw_gc_was_disabled = RTEST(was_disabled);
    if (RTEST(was_disabled) && !even_if_disabled)
        return;
    rb_gc_enable();
    mw_wipe_unused_stack();
    rb_gc_start();

    /* This also makes native threads' next blocks younger than this GC. */
    uint32_t count = mw_gc_count();

    if (!tells_of_major_gcs)
        mw_last_major_gc = count;
    if (RTEST(was_disabled))
        rb_gc_disable();
}

uint32_t mw_gc_count(void)
{
    if (!MW_RUBY_IS_KNOWN)
        return mw_vm_generation();
    if (mw_vm_hold()) {
        mw_vm_ask_generation();
        mw_vm_release();
    }
    return MW_LOAD(mw_vm.generation);
}

static VALUE state_key;
static VALUE idle_state;
static VALUE marking_state;

/* Ruby interns the names of its answers at the first question, so it is asked here. */
void mw_gc_state_init(void)
{
    idle_state = rb_id2sym(rb_intern("none"));
    marking_state = rb_id2sym(rb_intern("marking"));
    state_key = rb_id2sym(rb_intern("state"));
    rb_gc_latest_gc_info(state_key);
}

bool mw_gc_is_under_way(void)
{
    return !state_key || rb_during_gc() || rb_gc_latest_gc_info(state_key) != idle_state;
}

bool mw_gc_may_be_marking(void)
{
    return !state_key || rb_gc_latest_gc_info(state_key) == marking_state;
}
