#include "base/guard.h"

MW_THREAD_LOCAL uint8_t mw_thread_state;
struct mw_tracking mw_tracking;

/* Otherwise clang shrinks the array to the one byte that is used, volatile or not. */
#define KEEP_WHOLE(array) __asm__ volatile("" : : "m"(array))

/* A real frame: Valgrind treats an access below the stack pointer as a fault. */
MW_NOINLINE void mw_probe_stack(void)
{
    volatile char frame[MW_STACK_NEEDED];

    frame[0] = 0;
    KEEP_WHOLE(frame);
}

/* One frame for each step, so that the stack pointer never jumps over a guard page. */
MW_NOINLINE void mw_probe_stack_to(size_t depth)
{
    volatile char frame[MW_STACK_NEEDED];

    frame[0] = 0;
    if (depth > MW_STACK_NEEDED)
        mw_probe_stack_to(depth - MW_STACK_NEEDED);
    KEEP_WHOLE(frame);
}
