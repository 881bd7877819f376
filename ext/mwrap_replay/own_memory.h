/* The replayer's own memory. It is shared, so the kernel counts it apart from the allocator's. */
#ifndef MR_OWN_MEMORY_H
#define MR_OWN_MEMORY_H

#include <stddef.h>
#include <sys/mman.h>

/* Zeroed, or NULL. */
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

#endif
