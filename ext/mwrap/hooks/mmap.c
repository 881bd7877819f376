/* These hooks change nothing. They record who owns each anonymous mapping. */
#include <stdarg.h>
#include <sys/mman.h>

#include "base/libc.h"
#include "base/mappings.h"
#include "base/next.h"
#include "hooks/enter.h"
#include "ledger/balance.h"
#include "locate/locate.h"
#include "objects/sampler.h"
#include "runs/run_mappings.h"
#include "space/page_map.h"
#include "vm/heap_pages.h"

static bool is_followed(void)
{
    mw_thread_is_ready();
    mw_probe_stack();
    return mw_is_tracking() || mw_is_starting();
}

static uint32_t owner_for(const void *caller, int flags, uintptr_t start, size_t size)
{
    if (!(flags & MAP_ANONYMOUS))
        return MW_OWNER_UNKNOWN;
    if (mw_is_allocator_address(caller) || !mw_enter())
        return MW_OWNER_ALLOCATOR;

    uint32_t owner = flags & MAP_STACK ? MW_OWNER_STACKS : MW_SITE_NONE;
    /*
     * If an allocator is ahead of mwrap, it may be the caller, and finding a site could call back
     * into it.
     */
    if (owner == MW_SITE_NONE && mw_is_own_address(mw_first.malloc)) {
        mw_stamp stamp = 0;

        owner = mw_locate_mapping(caller, &stamp);
        if (owner != MW_SITE_NONE && stamp)
            mw_run_mapping_add(start, size, owner, stamp);
    }
    mw_leave();
    return owner;
}

MW_EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    const void *caller = MW_CALLER;
    bool followed = is_followed();
    void *mapped = mw_next.mmap(address, size, protection, flags, fd, offset);

    if (followed && mapped != MAP_FAILED) {
        bool is_heap = !address && mw_heap_saw_map((uintptr_t)mapped, size, protection, flags) &&
                       mw_vm_owns_code(caller);
        mw_mapping_add((uintptr_t)mapped, size,
                       is_heap ? MW_OWNER_HEAP_PAGES
                               : owner_for(caller, flags, (uintptr_t)mapped, size));
    }
    return mapped;
}

MW_EXPORT void *mmap64(void *address, size_t size, int protection, int flags, int fd,
                       off64_t offset) __attribute__((alias("mmap")));

/* A large mapping is measured as it goes, or the peak would miss one that no snapshot saw. */
static void count_unmap(uintptr_t address, size_t size)
{
    enum { LEAST_MEASURED = 1 << 20 };
    struct mw_mapping mapping = mw_mapping_at(address);
    size_t bytes = MW_MIN(size, mapping.end - address);

    if (mapping.owner == MW_SITE_NONE || mapping.owner >= MW_OWNER_ALLOCATOR)
        return;

    bool is_measured = bytes >= LEAST_MEASURED && mw_count_resident(address, &bytes);

    mw_balance_unmap(mapping.owner, bytes, is_measured);
    mw_run_mappings_unmap(address, size);
}

MW_EXPORT int munmap(void *address, size_t size)
{
    const void *caller = MW_CALLER;
    bool makes_page = false;

    if (is_followed()) {
        if (mw_enter()) {
            makes_page = mw_heap_saw_unmap((uintptr_t)address, size) && mw_vm_owns_code(caller);
            count_unmap((uintptr_t)address, size);
            mw_leave();
        }
        mw_mapping_remove((uintptr_t)address, size);
    }
    if (makes_page) {
        mw_sampler_saw_page();
        mw_heap_page_needs_record = true;
    }
    return mw_next.munmap(address, size);
}

/* A mapping keeps its owner as it grows or moves. */
MW_EXPORT void *mremap(void *address, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;

    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!is_followed())
        return mw_next.mremap(address, old_size, size, flags, wanted);

    mw_stamp stamp = 0;

    if (mw_enter()) {
        stamp = mw_run_mappings_unmap((uintptr_t)address, old_size);
        mw_leave();
    }

    uint32_t owner = mw_mapping_remove((uintptr_t)address, old_size);
    void *moved = mw_next.mremap(address, old_size, size, flags, wanted);

    if (owner != MW_OWNER_UNKNOWN && (moved == MAP_FAILED || flags & MREMAP_DONTUNMAP))
        mw_mapping_add((uintptr_t)address, old_size, owner);
    if (moved != MAP_FAILED)
        mw_mapping_add((uintptr_t)moved, size, owner);
    if (stamp && owner < MW_OWNER_ALLOCATOR && mw_enter()) {
        bool has_moved = moved != MAP_FAILED;

        mw_run_mapping_add((uintptr_t)(has_moved ? moved : address), has_moved ? size : old_size,
                           owner, stamp);
        mw_leave();
    }
    return moved;
}
