#include "space/size_classes.h"

#include <string.h>

#include "base/next.h"

static const char *const names[] = {"other", "glibc", "jemalloc", "tcmalloc", "mimalloc"};

enum mw_allocator mw_allocator_in(const char *path)
{
    const char *file = strrchr(path, '/');

    if (mw_allocator_is_glibc())
        return MW_GLIBC;
    for (enum mw_allocator kind = MW_JEMALLOC; file && kind <= MW_MIMALLOC; kind++) {
        if (strstr(file, names[kind]))
            return kind;
    }
    return MW_OTHER_ALLOCATOR;
}

const char *mw_allocator_name(enum mw_allocator allocator)
{
    return names[allocator];
}

/* There are 2**bits classes from one power of two to the next. */
static size_t size_class(size_t size, int bits, size_t widest_step)
{
    enum { WORD = 8, ALIGNMENT = 16 };

    if (size <= WORD)
        return WORD;

    size_t step = (size_t)1 << (63 - __builtin_clzll(size - 1)) >> bits;
    return mw_round_up(size, MW_MIN(MW_MAX(step, ALIGNMENT), widest_step));
}

size_t mw_rounded_size(enum mw_allocator allocator, size_t size)
{
    enum { GLIBC_HEADER = 8, GLIBC_LEAST = 32, ALIGNMENT = 16 };
    enum { TCMALLOC_PAGE = 8192, MIMALLOC_SLICE = 65536 };

    switch (allocator) {
    case MW_GLIBC:
        return MW_MAX(mw_round_up(size + GLIBC_HEADER, ALIGNMENT), GLIBC_LEAST);
    case MW_JEMALLOC:
        return size_class(size, 2, SIZE_MAX);
    case MW_TCMALLOC:
        return size_class(size, 3, TCMALLOC_PAGE);
    case MW_MIMALLOC:
        return size_class(size, 2, MIMALLOC_SLICE);
    default:
        return mw_round_up(size, ALIGNMENT);
    }
}
