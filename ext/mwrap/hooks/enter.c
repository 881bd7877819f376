#include "hooks/enter.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/next.h"
#include "base/settings.h"
#include "hooks/zeroing.h"
#include "ledger/sampling.h"
#include "locate/locate.h"
#include "trace/trace_hooks.h"
#include "vm/preexisting_threads.h"

enum phase { UNSTARTED, STARTING, STARTED };

static _Atomic enum phase phase;

void mw_configure_ledger(void)
{
    const struct mw_options *options = &mw_settings.options;

    snprintf(mw_settings.program, sizeof(mw_settings.program), "%s", program_invocation_name);
    mw_sampling_start(options->sample, options->seed
                                           ? options->seed
                                           : mw_hash_word(mw_settings.started, (uint64_t)getpid()));
}

static void configure_from_environment(void)
{
    const struct mw_options *options = &mw_settings.options;

    mw_options_parse(&mw_settings.options, mw_environment_variable("MWRAP"), NULL, NULL);
    mw_settings.started = mw_unix_milliseconds();
    mw_configure_ledger();
    if (options->leaks[0])
        mw_zero_new_blocks();
    if (options->trace[0])
        mw_trace_hooks_install();
    if (mw_vm.phase == MW_VM_STARTING)
        mw_locate_configure(options);
}

/* The first call may come from the loader, or from a constructor that runs before ours. */
static MW_NOINLINE void start(void)
{
    enum phase expected = UNSTARTED;

    if (atomic_compare_exchange_strong(&phase, &expected, STARTING)) {
        int saved_errno = errno;
        uint8_t state = mw_suspend_hooks();

        mw_next_resolve();
        if (!mw_tracking.is_disabled && mw_ledger_init()) {
            mw_vm_init();
            configure_from_environment();
            mw_tracking.has_ledger = true;
        }
        mw_resume_hooks(state);
        errno = saved_errno;
        phase = STARTED;
    }
    while (phase != STARTED)
        sched_yield();
}

MW_COLD bool mw_prepare_thread(void)
{
    if (mw_thread_state != MW_THREAD_NEW)
        return false;
    if (phase != STARTED)
        start();
    if (!mw_is_tracking())
        return false;
    if (mw_tracking.began_late)
        mw_thread_assume_dead();
    mw_thread_state = MW_THREAD_READY;
    return true;
}

bool mw_is_starting(void)
{
    return phase == STARTING;
}

bool mw_start_late(void)
{
    phase = STARTED;
    /* Under a preload, the first table is made as the process starts, when there is stack to spare.
     */
    if (!mw_ledger_init() || !mw_intern_init(&mw_files.set))
        return false;
    mw_vm_init();
    mw_tracking.began_late = mw_tracking.is_paused = mw_tracking.has_ledger = true;
    mw_tracking.is_disabled = false;
    return true;
}

void mw_disable_hooks(void)
{
    mw_tracking.is_disabled = true;
    mw_thread_state = MW_THREAD_NEW;
}
