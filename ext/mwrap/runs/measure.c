#include "runs/measure.h"

#include "base/guard.h"
#include "ledger/runs.h"
#include "vm/ruby_api.h"
#include "vm/scope.h"
#include "vm/vm.h"

/* The usual step is what makes a new Ruby process collect. */
enum { USUAL_STEP = 16 << 20, LEAST_STEP = 64 << 10, STEPS_IN_LIVE = 8, STEPS_IN_LIMIT = 32 };

static struct mw_measure current;
static _Atomic unsigned watched_lane;
static _Atomic uint64_t collect_at;
static _Atomic bool is_due;

/* Steps shrink towards a limit, so that garbage decides no verdict but a very close one. */
static uint64_t step_from(uint64_t live)
{
    uint64_t step = MW_MAX(USUAL_STEP, live / STEPS_IN_LIVE);
    uint64_t least = MW_MAX(current.limit / STEPS_IN_LIMIT, LEAST_STEP);

    return live < current.limit ? MW_MIN(step, MW_MAX((current.limit - live) / 2, least)) : step;
}

static void plan_next_gc(void)
{
    uint8_t state = mw_suspend_hooks();
    uint64_t live = mw_measure_live(current.lane);

    mw_resume_hooks(state);
    collect_at = live + step_from(live);
    is_due = false;
}

struct mw_measure mw_measure_set(struct mw_measure measure)
{
    struct mw_measure before = current;

    current = measure;
    plan_next_gc();
    watched_lane = measure.lane;
    return before;
}

/* Ruby's threads may queue a job without the GVL. */
void mw_measure_saw_growth(unsigned lane)
{
    if (lane == MW_LOAD(watched_lane) && !is_due && mw_measure_live(lane) > collect_at) {
        is_due = true;
        mw_vm_queue_toss();
    }
}

/* Always a full GC. A minor one needs GC.start, whose check for interrupts would lose a Timeout. */
static VALUE collect(VALUE unused)
{
    rb_gc_start();
    return unused;
}

void mw_measure_collect_if_due(void)
{
    if (!is_due || !watched_lane || !mw_vm_is_main_ractor())
        return;
    if (!RTEST(rb_gc_enable()))
        mw_scope_run((struct mw_scope){.quiet = true}, collect, Qnil);
    else
        rb_gc_disable();
    plan_next_gc();
}
