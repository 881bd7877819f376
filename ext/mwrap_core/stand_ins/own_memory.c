/*
 * base/memory.h, for the reader. Its own mappings must stay out of the list of mappings, which is
 * the core's. It fails at once when there is no memory, so that no figure is left out.
 */
#include <sys/mman.h>

#include "../file/output.h"
#include "base/memory.h"

static void *checked(void *start, size_t size)
{
    mc_need_memory(start != MAP_FAILED);
    madvise(start, size, MADV_NOHUGEPAGE);
    return start;
}

void *mw_memory_map(size_t size)
{
    return checked(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                   size);
}

void *mw_memory_remap(void *start, size_t old_size, size_t size)
{
    return checked(mremap(start, old_size, size, MREMAP_MAYMOVE), size);
}

void mw_memory_unmap(void *start, size_t size)
{
    munmap(start, size);
}
