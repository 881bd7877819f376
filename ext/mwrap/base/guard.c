#include "base/guard.h"

MW_THREAD_LOCAL uint8_t mw_thread_state;
struct mw_tracking mw_tracking;

/* A real frame: Valgrind treats an access below the stack pointer as a fault. */
MW_NOINLINE void mw_probe_stack(void)
{
    volatile char frame[MW_STACK_NEEDED];

    frame[0] = 0;
    (void)frame;
}

/* One frame for each step, so that the stack pointer never jumps over a guard page. */
MW_NOINLINE void mw_probe_stack_to(size_t depth)
{
    volatile char frame[MW_STACK_NEEDED];

    frame[0] = 0;
    if (depth > MW_STACK_NEEDED)
        mw_probe_stack_to(depth - MW_STACK_NEEDED);
    (void)frame[0];
}
