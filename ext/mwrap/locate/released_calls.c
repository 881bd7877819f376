#include "locate/released_calls.h"

#include "base/elf.h"
#include "base/fork.h"

/* A thread has the entry that it hashes to. If two collide, one of their calls is missed. */
static struct call {
    _Atomic uintptr_t function; /* 0 for none */
    _Atomic struct mw_position position;
    _Atomic uint32_t tag;
    _Atomic mw_stamp stamp;
    _Atomic uint32_t fork_epoch; /* a child has none of its parent's calls */
} calls[128];

static struct call *own_entry(void)
{
    return &calls[mw_hash_word(0, (uintptr_t)mw_thread_pointer()) % MW_COUNT(calls)];
}

void mw_released_call_begin(const void *function, struct mw_waiter waiter)
{
    struct call *call = own_entry();

    MW_STORE(call->position, waiter.position);
    MW_STORE(call->tag, waiter.tag);
    MW_STORE(call->stamp, waiter.stamp);
    MW_STORE(call->fork_epoch, mw_fork_current_epoch());
    MW_PUBLISH(call->function, (uintptr_t)function);
}

void mw_released_call_end(void)
{
    MW_STORE(own_entry()->function, 0);
}

struct mw_waiter mw_released_call_find(const void *caller)
{
    struct mw_waiter found = {0};
    uintptr_t library = 0;

    for (const struct call *call = calls; call < calls + MW_COUNT(calls); call++) {
        const void *function = (const void *)MW_ACQUIRE(call->function);
        struct mw_position own = MW_LOAD(call->position);

        if (!function || MW_LOAD(call->fork_epoch) != mw_fork_current_epoch())
            continue;
        if (!library)
            library = (uintptr_t)mw_elf_find_in_malloc(caller).dlpi_name;
        if (!library || (uintptr_t)mw_elf_find_in_malloc(function).dlpi_name != library)
            continue;
        if (found.position.site && found.position.site != own.site)
            return (struct mw_waiter){0};
        found = (struct mw_waiter){own, MW_LOAD(call->tag),
                                   found.position.site ? 0 : MW_LOAD(call->stamp)};
    }
    return found;
}
