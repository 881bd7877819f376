#include "hooks/zeroing.h"

#include <dlfcn.h>
#include <string.h>

#include "base/next.h"

/* For each block. More would make resident what a program reserves and never uses. */
enum { MOST_ZEROED = 1 << 20 };

static struct mw_next plain;
static size_t (*usable_size)(void *block);

static void *zeroed(char *block, size_t start, size_t end)
{
    if (block && end > start)
        memset(block + start, 0, MW_MIN(end - start, MOST_ZEROED));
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

void mw_zero_new_blocks(void)
{
    plain = mw_next;
    usable_size = dlsym(RTLD_NEXT, "malloc_usable_size");
    mw_next.malloc = zeroed_malloc;
    if (mw_is_allocator_address(usable_size))
        mw_next.realloc = zeroed_realloc;
}
