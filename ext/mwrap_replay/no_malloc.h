/* The replayer's own memory and output, which must not use the allocator that is measured. */
#pragma once

#include <stddef.h>
#include <sys/mman.h>

/* Returns zeroed memory, or NULL. It is mapped shared, so the private RSS does not count it. */
static inline void *mr_map(size_t size)
{
    void *start =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return start == MAP_FAILED ? NULL : start;
}

static inline void mr_unmap(void *start, size_t size)
{
    if (start)
        munmap(start, size);
}

/* Prints one line for `mwrap replay` to read. */
__attribute__((format(printf, 1, 2))) void mr_print(const char *format, ...);

/* Prints "error PROBLEM", and exits with status 2. */
_Noreturn void mr_fail(const char *problem);
