/* Ruby's heap pages are mapped, not malloc'ed. These hooks only look on. */
#include <sys/mman.h>

#include "hooks/guard.h"
#include "hooks/next.h"
#include "vm/heap_pages.h"

MW_EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    bool ready = mw_thread_is_ready();
    void *mapped = mw_next.mmap(address, size, protection, flags, fd, offset);

    if (ready && !address && mapped != MAP_FAILED)
        mw_heap_saw_map((uintptr_t)mapped, size, protection, flags);
    return mapped;
}

MW_EXPORT void *mmap64(void *address, size_t size, int protection, int flags, int fd,
                       off64_t offset) __attribute__((alias("mmap")));

MW_EXPORT int munmap(void *address, size_t size)
{
    if (mw_enter()) {
        mw_heap_saw_unmap((uintptr_t)address, size);
        mw_leave();
    }
    return mw_next.munmap(address, size);
}
