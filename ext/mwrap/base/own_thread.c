#include "base/own_thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/guard.h"
#include "base/next.h"

enum { STACK_SIZE = 512 * 1024 };

static void *run(void *routine)
{
    mw_thread_state = MW_THREAD_OWN;
    prctl(PR_SET_NAME, "mwrap");
    ((void (*)(void))routine)();
    return NULL;
}

int mw_own_thread_start(pthread_t *thread, void (*routine)(void))
{
    uint8_t state = mw_suspend_hooks();
    pthread_attr_t attributes;
    pthread_t started;
    sigset_t all;
    sigset_t old_mask;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old_mask);

    int error = mw_next.pthread_create(&started, &attributes, run, (void *)routine);
    /* glibc puts the program's thread-local data on the stack, where it may not fit. */
    if (error == EINVAL)
        error = mw_next.pthread_create(&started, NULL, run, (void *)routine);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    pthread_attr_destroy(&attributes);
    if (!error && thread)
        *thread = started;
    else if (!error)
        pthread_detach(started);
    mw_resume_hooks(state);
    return error;
}
