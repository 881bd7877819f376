#include "vm/waking.h"

#include <signal.h>

#include "base/guard.h"
#include "base/lock.h"
#include "vm/vm.h"

static void (*rubys_signal_handler)(int signal);

/* With the lock, a wake-up comes before a call, where Ruby handles it at once, or not at all. */
static struct mw_lock lock;
static struct {
    unsigned count;
    uint32_t epoch; /* a fork's */
    /* A fiber may be dropped inside a call, so the calls count only while it is the one running. */
    const struct mw_context *context;
    const struct mw_context *const volatile *running;
} calls;

void mw_waking_init(void)
{
    /* Ruby installs the same C handler for all of these, whether or not the program traps them. */
    static const int signals[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGHUP, SIGQUIT, SIGTERM, SIGINT};

    for (size_t i = 0; !rubys_signal_handler && i < MW_COUNT(signals); i++) {
        struct sigaction action;

        if (sigaction(signals[i], NULL, &action) == 0 &&
            mw_vm_owns_code((const void *)action.sa_handler))
            rubys_signal_handler = action.sa_handler;
    }
}

/* The calls of the parent's main thread may never end in a child. */
static uint8_t lock_calls(void)
{
    uint8_t state = mw_suspend_hooks();
    uint32_t epoch = mw_fork_current_epoch();

    mw_lock(&lock);
    if (calls.epoch != epoch)
        calls.count = 0;
    calls.epoch = epoch;
    return state;
}

static void unlock_calls(uint8_t state)
{
    mw_unlock(&lock);
    mw_resume_hooks(state);
}

/*
 * No program can trap SIGSTOP, so the main thread finds no trap to run, runs the job, and goes back
 * to its wait.
 */
void mw_wake_ruby(void)
{
    uint8_t state = lock_calls();
    bool is_in_call = calls.count > 0 && (!calls.context || *calls.running == calls.context);

    if (rubys_signal_handler && !is_in_call)
        rubys_signal_handler(SIGSTOP);
    unlock_calls(state);
}

bool mw_waking_would_cancel(rb_unblock_function_t *unblock)
{
    return unblock && unblock != RUBY_UBF_IO && !mw_vm_owns_code((const void *)unblock) &&
           mw_vm_is_running() && rb_thread_current() == rb_thread_main() && mw_vm_is_main_ractor();
}

static VALUE end_call(VALUE context)
{
    uint8_t state = lock_calls();

    if ((VALUE)calls.context == context && calls.count > 0)
        calls.count--;
    unlock_calls(state);
    return Qnil;
}

VALUE mw_without_waking(VALUE (*call)(VALUE), VALUE argument)
{
    const struct mw_context *context = mw_vm_context();
    uint8_t state = lock_calls();

    calls.count = calls.context == context ? calls.count + 1 : 1;
    calls.context = context;
    calls.running = (const void *)(mw_thread_pointer() + mw_vm.slots.context);
    unlock_calls(state);
    return rb_ensure(call, argument, end_call, (VALUE)context);
}
