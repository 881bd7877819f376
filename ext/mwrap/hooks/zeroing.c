#include "hooks/zeroing.h"

#include <dlfcn.h>
#include <string.h>

#include "base/next.h"

static struct mw_next plain;
static size_t (*usable_size)(void *block);
static _Atomic int64_t calls_left;

/* Of each block. More would make resident what a program reserves and never uses. */
static size_t most_zeroed;

static void *zeroed(char *block, size_t start, size_t end)
{
    int64_t left = MW_LOAD(calls_left);

    if (block && end > start)
        memset(block + start, 0, MW_MIN(end - start, most_zeroed));
    MW_STORE(calls_left, left - 1);
    if (left <= 0) {
        __atomic_store_n(&mw_next.malloc, plain.malloc, __ATOMIC_RELAXED);
        __atomic_store_n(&mw_next.realloc, plain.realloc, __ATOMIC_RELAXED);
    }
    return block;
}

static void *zeroed_malloc(size_t size)
{
    return zeroed(plain.malloc(size), 0, size);
}

static void *zeroed_realloc(void *block, size_t size)
{
    size_t kept = block ? usable_size(block) : 0;

    return zeroed(plain.realloc(block, size), kept, size);
}

static void install(int64_t calls, size_t bytes)
{
    plain = mw_next;
    calls_left = calls;
    most_zeroed = bytes;
    usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
    mw_next.malloc = zeroed_malloc;
    if (mw_is_allocator_address(usable_size))
        mw_next.realloc = zeroed_realloc;
}

void mw_zero_all_blocks(void)
{
    install(INT64_MAX, 1 << 20);
}

void mw_zero_first_blocks(void)
{
    install(200000, 4096);
}
