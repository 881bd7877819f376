#include "vm/waking.h"

#include <signal.h>
#include <string.h>

#include "base/elf.h"
#include "base/guard.h"
#include "base/lock.h"
#include "vm/vm.h"

/* A fiber is known by its context, which the portable path does not have. */
enum { MOST_CALLS = 16, NO_CALL = 0, ANY_FIBER = 1 };

static void (*rubys_signal_handler)(int signal);

/* With the lock, a wake-up comes before a call, where Ruby handles it at once, or not at all. */
static struct mw_lock lock;
static struct {
    /* A fiber may be dropped inside a call, so a call counts only while its fiber is running. */
    VALUE fibers[MOST_CALLS];
    unsigned replaced;
    uint32_t epoch; /* a fork's */
    const volatile VALUE *running_fiber;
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
        calls = (__typeof__(calls)){.epoch = epoch};
    return state;
}

static void unlock_calls(uint8_t state)
{
    mw_unlock(&lock);
    mw_resume_hooks(state);
}

static VALUE *call_of(VALUE fiber)
{
    for (size_t i = 0; i < MOST_CALLS; i++) {
        if (calls.fibers[i] == fiber)
            return &calls.fibers[i];
    }
    return NULL;
}

/*
 * No program can trap SIGSTOP, so the main thread finds no trap to run, runs the job, and goes back
 * to its wait.
 */
void mw_wake_ruby(void)
{
    uint8_t state = lock_calls();
    VALUE running = calls.running_fiber ? *calls.running_fiber : NO_CALL;
    bool is_in_call = call_of(ANY_FIBER) || (running && call_of(running));

    if (rubys_signal_handler && !is_in_call)
        rubys_signal_handler(SIGSTOP);
    unlock_calls(state);
}

/* For the main thread alone. An extension is never unloaded, so the answer for an address holds. */
static bool is_ffis(const void *function)
{
    static const void *last;
    static bool answer;

    if (function != last) {
        const char *path = mw_elf_find_in_malloc(function).dlpi_name;
        const char *name = path ? strrchr(path, '/') : NULL;

        answer = name && strcmp(name, "/ffi_c.so") == 0;
        last = path ? function : NULL;
    }
    return answer;
}

bool mw_waking_would_cancel(const void *function, rb_unblock_function_t *unblock)
{
    bool is_io = unblock == RUBY_UBF_IO;

    return unblock && !mw_vm_owns_code(is_io ? function : (const void *)unblock) &&
           mw_vm_is_running() && rb_thread_current() == rb_thread_main() &&
           mw_vm_is_main_ractor() && (!is_io || is_ffis(function));
}

static VALUE end_call(VALUE fiber)
{
    uint8_t state = lock_calls();
    VALUE *call = call_of(fiber);

    if (call)
        *call = NO_CALL;
    unlock_calls(state);
    return Qnil;
}

VALUE mw_without_waking(VALUE (*call)(VALUE), VALUE argument)
{
    VALUE context = (VALUE)mw_vm_context();
    VALUE fiber = context ? context : ANY_FIBER;
    uint8_t state = lock_calls();
    VALUE *spare = call_of(NO_CALL);

    *(spare ? spare : &calls.fibers[calls.replaced++ % MOST_CALLS]) = fiber;
    if (context)
        calls.running_fiber = (const void *)(mw_thread_pointer() + mw_vm.slots.context);
    unlock_calls(state);
    return rb_ensure(call, argument, end_call, fiber);
}
