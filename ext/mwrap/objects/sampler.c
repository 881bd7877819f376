#include "objects/sampler.h"

#include <errno.h>

#include "base/guard.h"
#include "base/next.h"
#include "ledger/objects.h"
#include "ledger/sampling.h"
#include "locate/load_samples.h"
#include "locate/locate.h"
#include "objects/chance.h"
#include "objects/keepers.h"
#include "objects/points.h"
#include "objects/survival.h"
#include "objects/thinning.h"
#include "vm/features.h"
#include "vm/gc.h"
#include "vm/portable.h"
#include "vm/ractors.h"
#include "vm/ruby_api.h"
#include "vm/slots.h"

enum {
    BYTES_BETWEEN_TOSSES = MW_LONGEST_PART,
    EVENTS_ONLY_TO_TELL =
        MW_GC_IS_ALWAYS_TOLD ? RUBY_INTERNAL_EVENT_GC_START | RUBY_INTERNAL_EVENT_GC_EXIT : 0,
};

MW_THREAD_LOCAL uint32_t mw_bytes_until_toss;

_Atomic size_t mw_object_interval;
_Atomic(const char *) mw_object_problem;

/* The rest is for the main Ractor, under its GVL. */
static struct mw_segment current;
static struct mw_segment next;
static struct mw_points samples;
static struct mw_points load_samples;
static bool has_object_hook;
static bool has_stand_in;
static bool has_gc_hook;
static bool records_all;
static VALUE fiber_class;
static size_t made_at_last_gc;
static uint64_t tosses_to_stay;

static void on_new_object(VALUE unused, rb_trace_arg_t *event);

/* On a Ruby thread, with the GVL. Another Ractor's GC runs no hook of the main one. */
static bool is_sampling(void)
{
    if (!MW_LOAD(mw_object_interval) || !mw_vm_is_running())
        return false;
    mw_vm_look_for_ractor();
    if (mw_vm_has_other_ractors() && mw_vm_is_main_ractor())
        mw_vm_queue_toss();
    return !mw_vm_has_other_ractors();
}

static void add_hook(void (*hook)(VALUE, rb_trace_arg_t *), rb_event_flag_t event)
{
    mw_scope_begin_own_call();
    rb_add_event_hook2((rb_event_hook_func_t)(void *)hook, event, Qnil,
                       RUBY_EVENT_HOOK_FLAG_SAFE | RUBY_EVENT_HOOK_FLAG_RAW_ARG);
    mw_scope_end_own_call();
}

/* Ruby would raise NoMemoryError if it could not allocate a hook. */
static bool has_memory_for_hook(void)
{
    uint8_t state = mw_suspend_hooks();
    void *block = mw_next.malloc(MW_EVENT_HOOK_SIZE);

    mw_next.free(block);
    mw_resume_hooks(state);
    return block != NULL;
}

/*
 * While any thread is inside a TracePoint's block, as at a breakpoint, Ruby only marks a hook as
 * removed, and each allocation passes over it. The count includes those, and with each of them the
 * next hook stays twice as long.
 */
static void remove_object_hook(void)
{
    enum { MOST_DOUBLINGS = 40 };

    if (!has_object_hook)
        return;

    int count = rb_remove_event_hook((rb_event_hook_func_t)(void *)on_new_object);

    has_object_hook = false;
    tosses_to_stay = count > 1 ? 1ULL << MW_MIN(count, MOST_DOUBLINGS) : 0;
}

/* A hook that does nothing. It keeps TracePoint.stat the same, which Ruby's test harness checks. */
static void stand_in(VALUE unused, rb_trace_arg_t *event)
{
    (void)unused, (void)event;
}

static void remove_stand_in(void)
{
    if (has_stand_in)
        rb_remove_event_hook((rb_event_hook_func_t)(void *)stand_in);
    has_stand_in = false;
}

static void begin_next_segment(void)
{
    current = next;
    if (current.weight > 0 && !has_object_hook && has_memory_for_hook()) {
        remove_stand_in();
        has_object_hook = true;
        add_hook(on_new_object, RUBY_INTERNAL_EVENT_NEWOBJ);
    } else if (current.weight == 0) {
        remove_object_hook();
    }
    if (!has_object_hook && !has_stand_in && has_memory_for_hook()) {
        has_stand_in = true;
        add_hook(stand_in, RUBY_INTERNAL_EVENT_GC_START);
    }
}

static bool next_segment_differs(void)
{
    if (next.weight == 0 || !has_object_hook)
        return !has_stand_in || next.weight > 0;
    return next.number != current.number || next.rate != current.rate;
}

/* Call once for each toss. Ruby 3.1 drops all of YJIT's code at any change of hooks, if there is a
 * TracePoint. */
static bool hook_must_stay(void)
{
    if (tosses_to_stay == 0)
        return MW_RUBY_VERSION <= 301 && mw_jit_may_be_on();
    tosses_to_stay--;
    return true;
}

/* Not from a malloc hook: Ruby reads this count from a table that it may be reallocating. */
static void measure_heap(void)
{
    mw_object_heap_bytes = (mw_heap_count(MW_PAGES) + 1) * MW_HEAP_PAGE_SIZE;
}

static void end_beside_ractors(void)
{
    mw_sampler_stop();
    mw_object_problem = MW_RACTOR_PROBLEM;
}

size_t mw_sampler_least_interval(void)
{
    return mw_chance_least_gap(mw_object_interval);
}

/*
 * Of several tosses before a safe point the last one counts, so the segment that begins there has
 * the chance that its weight is for.
 */
static void toss(void)
{
    size_t interval = records_all ? MW_ALL_OBJECTS : mw_object_interval;
    bool must_win = hook_must_stay() || records_all || mw_focus_is_on();

    next = must_win ? mw_chance_certain(interval) : mw_chance_toss(interval);
    if (next_segment_differs())
        mw_vm_queue_toss();
}

static MW_NOINLINE void take_sample(mw_sample_keeper *keep, VALUE object, size_t size,
                                    double weight, const void *caller)
{
    int saved_errno = errno;

    if (mw_thread_state != MW_THREAD_BUSY && is_sampling()) {
        uint8_t state = mw_suspend_hooks();
        struct mw_object sample = {object,         (float)weight,           .size = (uint16_t)size,
                                   current.number, RB_BUILTIN_TYPE(object), current.is_rough};

        keep(&sample, caller);
        mw_resume_hooks(state);
    }
    errno = saved_errno;
}

/* These have no stack or site, so they can lie closer together than the others. */
MW_INLINE void sample_for_load(VALUE object, size_t size)
{
    double rate = mw_sample_interval ? MW_MIN(current.rate, 1.0 / MW_LOAD_GAP) : 1.0 / MW_LOAD_GAP;
    double weight = mw_points_weight(&load_samples, (int)size * rate);

    if (MW_UNLIKELY(weight > 0))
        take_sample(mw_keep_for_load, object, size, weight * current.weight, NULL);
}

/*
 * If the machine's stack overflowed in a hook, Ruby would run no hook in that thread again. So the
 * hook goes when the stack is nearly full, until the next toss.
 */
static bool gives_way_to_overflow(void)
{
    if (MW_LIKELY(!ruby_stack_check()) || !is_sampling())
        return false;
    mw_objects_lost++;
    remove_object_hook();
    return true;
}

/* Each has a stack that dwarfs its slot and has no site, so none of them is passed over. */
static bool is_thread_in_focus(VALUE object)
{
    return MW_UNLIKELY(MW_LOAD(mw_focus_ends_at)) && RB_BUILTIN_TYPE(object) == RUBY_T_DATA &&
           (RBASIC(object)->klass == rb_cThread || RBASIC(object)->klass == fiber_class);
}

static void on_new_object(VALUE unused, rb_trace_arg_t *event)
{
    (void)unused;
    if (mw_vm_has_other_ractors() || gives_way_to_overflow())
        return;

    VALUE object = rb_tracearg_object(event);

    /* The last moment at which the hook can go unnoticed: see mw_sampler_stop. */
    if (MW_UNLIKELY(RBASIC(object)->klass == rb_cRactor) &&
        RB_BUILTIN_TYPE(object) == RUBY_T_DATA && !mw_ractors_need_watching()) {
        end_beside_ractors();
        return;
    }

    size_t size = mw_slot_size(object);
    double weight =
        is_thread_in_focus(object) ? 1 : mw_points_weight(&samples, (int)size * current.rate);

    if (MW_UNLIKELY(weight > 0))
        take_sample(mw_keep_for_site, object, size, weight * current.weight, MW_CALLER);
    if (MW_UNLIKELY(mw_may_be_loading()))
        sample_for_load(object, size);
}

/* Lazy sweeping enters the GC many times, even in a program that never calls malloc. */
static void on_gc_event(VALUE unused, rb_trace_arg_t *event)
{
    rb_event_flag_t flag = rb_tracearg_event_flag(event);

    (void)unused;
    if (!is_sampling()) {
        mw_vm_tell_of_gc(MW_GC_UNTOLD);
        return;
    }
    mw_vm_tell_of_gc(flag == RUBY_INTERNAL_EVENT_GC_EXIT ? MW_GC_IDLE : MW_GC_BUSY);
    if (flag & EVENTS_ONLY_TO_TELL)
        return;
    if (flag == RUBY_INTERNAL_EVENT_GC_END_MARK) {
        mw_code_changes++;
        mw_survival_drop_unmarked();
        made_at_last_gc = mw_heap_count(MW_OBJECTS_MADE);
        measure_heap();
        mw_chance_saw_gc();
    } else if (flag == RUBY_INTERNAL_EVENT_GC_END_SWEEP) {
        mw_chance_saw_sweep();
    }
    toss();
}

void mw_sampler_saw_blocks(size_t last_size)
{
    const struct mw_context *context = mw_vm_context();
    enum mw_vm_access access =
        MW_LOAD(mw_object_interval) ? mw_vm_begin_access(context) : MW_VM_NO_ACCESS;

    mw_bytes_until_toss = BYTES_BETWEEN_TOSSES;
    if (access == MW_VM_FULL_ACCESS && MW_LOAD(mw_vm.gc_news))
        mw_vm_ask_generation(); /* notices a GC whose hooks did not run */
    if (access == MW_VM_FULL_ACCESS && is_sampling()) {
        mw_chance_saw_block(last_size);
        toss();
    }
    if (access != MW_VM_NO_ACCESS)
        mw_vm_end_access(context);
}

/*
 * Adding a hook calls Ruby's malloc, which must not start a GC or make another page. Under
 * GC.stress it would do one or the other. There each object comes straight after a GC, unless the
 * program has disabled the GC. A lost toss would then hold for the whole of a long C call.
 */
static void begin_segment_inside_allocation(void)
{
    enum { OBJECTS_SINCE_GC = 16 };
    bool can_disable = rb_gc_disable_no_rest ? !rb_during_gc() : !mw_gc_is_under_way();

    if (!can_disable || mw_heap_count(MW_OBJECTS_MADE) - made_at_last_gc < OBJECTS_SINCE_GC)
        return;
    if (RTEST(rb_gc_disable_no_rest ? rb_gc_disable_no_rest() : rb_gc_disable())) {
        mw_thinning_restart();
        return;
    }
    if (next_segment_differs())
        begin_next_segment();
    rb_gc_enable();
}

/* A long C call, such as a parser's, reaches no safe point, so the hook is added at once. */
void mw_sampler_saw_page(void)
{
    int saved_errno = errno;

    if (is_sampling()) {
        measure_heap();
        mw_chance_saw_page();
        toss();
        begin_segment_inside_allocation();
    }
    errno = saved_errno;
}

void mw_sampler_switch(void)
{
    if (!MW_LOAD(mw_object_interval) || !mw_vm_is_running() || !mw_vm_is_main_ractor())
        return;
    mw_thinning_saw_safe_point();
    if (mw_vm_has_other_ractors())
        end_beside_ractors();
    else
        begin_next_segment();
}

bool mw_sampler_record_all(bool is_wanted)
{
    bool before = records_all;

    records_all = is_wanted;
    if (is_sampling()) {
        toss();
        begin_next_segment();
    }
    return before;
}

uint64_t mw_sampler_begin_run(void)
{
    if (!mw_sampler_interval() || !mw_vm_is_running())
        return 0;
    /* A thinned toss must not hold into the run. */
    if (is_sampling() && !next.is_rough && next.weight != 1) {
        mw_thinning_restart();
        toss();
    }
    return mw_heap_count(MW_OBJECTS_MADE);
}

void mw_sampler_start(size_t wanted)
{
    mw_object_problem = NULL;
    if (!wanted || mw_object_interval || !mw_vm_is_running())
        return;
    mw_object_problem = mw_why_off(MW_FEATURE_OBJECTS);
    if (mw_object_problem)
        return;
    mw_slots_init();
    if (mw_vm_has_other_ractors() || mw_ractors_are_running() ||
        !mw_ractors_watch(MW_WATCH_FOR_SAMPLING, end_beside_ractors)) {
        mw_object_problem = MW_RACTOR_PROBLEM;
        return;
    }
    mw_pc_caches_init(true);
    fiber_class = rb_const_get(rb_cObject, rb_intern("Fiber"));
    mw_survival_start();
    mw_chance_start(wanted);
    mw_points_draw(&samples);
    mw_points_draw(&load_samples);
    has_gc_hook = true;
    add_hook(on_gc_event, RUBY_INTERNAL_EVENT_GC_ENTER | RUBY_INTERNAL_EVENT_GC_END_MARK |
                              RUBY_INTERNAL_EVENT_GC_END_SWEEP | EVENTS_ONLY_TO_TELL);
    mw_object_interval = wanted;
    measure_heap();
    toss();
    begin_next_segment();
}

/*
 * Any change of hooks switches off the TracePoints of other Ractors. So beside those the hook on
 * the GC stays, and does nothing, unless it would slow each allocation, as up to Ruby 3.2.
 */
void mw_sampler_stop(void)
{
    mw_object_interval = 0;
    if (!has_gc_hook)
        return;
    has_gc_hook = false;
    mw_code_changes++;
    mw_vm_tell_of_gc(MW_GC_UNTOLD);
    remove_object_hook();
    if (!mw_vm_has_other_ractors() || MW_RUBY_VERSION <= 302) {
        remove_stand_in();
        rb_remove_event_hook((rb_event_hook_func_t)(void *)on_gc_event);
    }
    mw_ractors_watch(MW_WATCH_FOR_SAMPLING, NULL);
    mw_survival_stop();
}
