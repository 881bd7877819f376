#include "scan/thread_stacks.h"

#include "vm/ruby_api.h"

/* The thread's record points to one stack, and to the record of its native thread with the other. */
enum { STEPS = 2 };
/* The VM's record is larger than this, so its tables are not reached. */
enum { LARGEST_RECORD = 2048, SMALLEST_STACK = 16 * 1024 };

struct walk {
    const struct mw_extents *extents;
    mw_stack_visitor *visit;
    void *argument;
};

static void follow(const struct walk *walk, uintptr_t pointer, unsigned steps)
{
    struct mw_extent extent = mw_extent_at(walk->extents, pointer);

    if (extent.start != pointer)
        return;
    if (extent.block && extent.size >= SMALLEST_STACK)
        walk->visit(extent.block, walk->argument);
    if (!steps || extent.size > LARGEST_RECORD)
        return;
    for (size_t i = 0; i < extent.size / sizeof(uintptr_t); i++)
        follow(walk, ((const uintptr_t *)pointer)[i], steps - 1);
}

void mw_each_thread_stack(const struct mw_extents *extents, uintptr_t thread,
                          mw_stack_visitor *visit, void *argument)
{
    follow(&(struct walk){extents, visit, argument}, (uintptr_t)RTYPEDDATA_DATA(thread), STEPS);
}
