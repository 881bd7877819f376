#include "hooks/guard.h"

#include <errno.h>
#include <sched.h>

#include "hooks/next.h"
#include "ledger/ledger.h"
#include "process/launch.h"
#include "vm/old_threads.h"

enum phase { UNSTARTED, STARTING, STARTED };

MW_THREAD_LOCAL uint8_t mw_thread_state;

static _Atomic enum phase phase;
static _Atomic bool has_ledger;
static _Atomic bool stood_down;
static _Atomic bool began_late;
static _Atomic bool is_paused;

/* The first call may come from the loader, or from a constructor that runs before ours. */
static void start(void)
{
    enum phase expected = UNSTARTED;

    if (atomic_compare_exchange_strong(&phase, &expected, STARTING)) {
        int saved_errno = errno;
        uint8_t state = mw_suspend_hooks();

        mw_next_resolve();
        if (!stood_down && mw_ledger_init()) {
            mw_vm_init();
            mw_launch_configure();
            has_ledger = true;
        }
        mw_resume_hooks(state);
        errno = saved_errno;
        phase = STARTED;
    }
    while (phase != STARTED)
        sched_yield();
}

MW_COLD bool mw_admit_thread(void)
{
    if (mw_thread_state != MW_THREAD_UNSEEN)
        return false;
    if (phase != STARTED)
        start();
    if (!mw_is_tracking())
        return false;
    if (began_late)
        mw_old_thread_doubt();
    mw_thread_state = MW_THREAD_READY;
    return true;
}

bool mw_is_tracking(void)
{
    return has_ledger && !stood_down;
}

bool mw_start_late(void)
{
    phase = STARTED;
    if (!mw_ledger_init())
        return false;
    mw_vm_init();
    began_late = is_paused = has_ledger = true;
    stood_down = false;
    return true;
}

bool mw_began_late(void)
{
    return began_late;
}

bool mw_is_recording(void)
{
    return mw_is_tracking() && !is_paused;
}

void mw_set_recording(bool is_on)
{
    is_paused = !is_on;
}

bool mw_is_starting(void)
{
    return phase == STARTING;
}

void mw_stand_down(void)
{
    stood_down = true;
    mw_thread_state = MW_THREAD_UNSEEN;
}
