#include "process/problem.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "hooks/guard.h"
#include "hooks/next.h"
#include "ledger/sampling.h"
#include "output/say.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

static char problem[MW_MESSAGE_SIZE];

/* A wrapper ahead of mwrap may hand its calls on, so the only sure test is to make one. */
static bool malloc_reaches_hooks(void)
{
    mw_thread_state = MW_THREAD_IN_NEW;
    mw_sample_gap = 0;

    void *block = mw_front.malloc(1);
    bool reached = mw_thread_state == MW_THREAD_READY;

    mw_thread_state = MW_THREAD_READY;
    mw_front.free(block);
    return reached;
}

static void describe_allocator_ahead(void)
{
    Dl_info allocator = {.dli_fname = "another library"};

    dladdr((void *)mw_front.malloc, &allocator);
    if (strcmp(allocator.dli_fname, program_invocation_name) == 0)
        snprintf(problem, sizeof(problem),
                 "tracking is off: %.300s has its own malloc built in. Use a build that links "
                 "its allocator dynamically.",
                 allocator.dli_fname);
    else
        snprintf(problem, sizeof(problem),
                 "tracking is off: %.300s is ahead of mwrap.so and takes every malloc. Put "
                 "mwrap.so first in LD_PRELOAD, as the mwrap command does.",
                 allocator.dli_fname);
}

void mw_problem_find(void)
{
    if (!mw_thread_is_ready()) {
        snprintf(problem, sizeof(problem),
                 "tracking is off: there was no memory for the ledger. Raise `ulimit -v`.");
    } else if (!mw_is_own_address(mw_front.malloc) && !malloc_reaches_hooks()) {
        mw_stand_down();
        describe_allocator_ahead();
    } else if (mw_vm.phase == MW_VM_FOREIGN) {
        snprintf(problem, sizeof(problem),
                 "no Ruby lines: this mwrap.so was built for Ruby %d.%d, and the program runs "
                 "Ruby %d.%d. Install the gem with that Ruby, and use its mwrap command.",
                 MW_RUBY_VERSION / 100, MW_RUBY_VERSION % 100, ruby_api_version[0],
                 ruby_api_version[1]);
    }
}

const char *mw_problem(void)
{
    return problem[0] ? problem : NULL;
}

void mw_problem_say(void)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;

    if (problem[0] && !atomic_flag_test_and_set(&said))
        mw_say("%s", problem);
}
