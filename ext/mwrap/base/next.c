#include "base/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/elf.h"

enum { EARLY_HEADER = 16 };

/*
 * Serves the allocations that dlsym makes before the real allocator is known. Only one thread uses
 * it, and no part is reused, so new blocks are always zero.
 */
_Alignas(EARLY_HEADER) char mw_early_memory[MW_EARLY_BYTES];
static size_t early_used;

static void *early_malloc(size_t size)
{
    if (size >= MW_EARLY_BYTES || early_used + size + 2UL * EARLY_HEADER > MW_EARLY_BYTES) {
        errno = ENOMEM;
        return NULL;
    }

    char *header = mw_early_memory + early_used;
    *(size_t *)header = size;
    early_used += EARLY_HEADER + mw_round_up(size, EARLY_HEADER);
    return header + EARLY_HEADER;
}

static void *early_calloc(size_t count, size_t size)
{
    size_t bytes;
    return early_malloc(__builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes);
}

static void *early_realloc(void *block, size_t size)
{
    return early_malloc(block ? SIZE_MAX : size);
}

static void early_free(void *block)
{
    (void)block;
}

static void *kernel_mmap(void *address, size_t size, int protection, int flags, int fd,
                         off_t offset)
{
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

static int kernel_munmap(void *address, size_t size)
{
    return (int)syscall(SYS_munmap, address, size);
}

static void *kernel_mremap(void *address, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;

    va_start(rest, flags);
    void *wanted = va_arg(rest, void *);
    va_end(rest);
    return (void *)syscall(SYS_mremap, address, old_size, size, flags, wanted);
}

struct mw_range mw_allocator_extent;

struct mw_next mw_next = {
    .malloc = early_malloc,
    .free = early_free,
    .calloc = early_calloc,
    .realloc = early_realloc,
    .mmap = kernel_mmap,
    .munmap = kernel_munmap,
    .mremap = kernel_mremap,
};
struct mw_first mw_first;
_Atomic(const char *) mw_bypasses[MW_MAX_BYPASSES];

void mw_next_resolve_with(mw_finder *behind, mw_finder *first)
{
    struct mw_next next = {
        .malloc = behind("malloc"),
        .free = behind("free"),
        .calloc = behind("calloc"),
        .realloc = behind("realloc"),
        .reallocarray = behind("reallocarray"),
        .posix_memalign = behind("posix_memalign"),
        .aligned_alloc = behind("aligned_alloc"),
        .memalign = behind("memalign"),
        .valloc = behind("valloc"),
        .mmap = behind("mmap"),
        .munmap = behind("munmap"),
        .mremap = behind("mremap"),
        .pthread_create = behind("pthread_create"),
        .dlclose = behind("dlclose"),
    };

    mw_first = (struct mw_first){
        .malloc = first("malloc"),
        .free = first("free"),
        .realloc = first("realloc"),
        .memalign = first("memalign"),
    };

    /* AddressSanitizer intercepts dl_iterate_phdr, and crashes if that is called this early. */
    struct dl_phdr_info object = mw_elf_find_in_malloc(next.malloc);
    if (!object.dlpi_phnum)
        object = mw_elf_find(next.malloc);
    mw_allocator_extent = mw_elf_extent(&object);
    mw_next = next;
}

static void *find_next(const char *name)
{
    /* No tail call: dlsym takes "next" from its return address. */
    void *volatile found = dlsym(RTLD_NEXT, name);
    return found;
}

static void *find_first(const char *name)
{
    return dlsym(RTLD_DEFAULT, name);
}

void mw_next_resolve(void)
{
    mw_next_resolve_with(find_next, find_first);
}

size_t mw_early_block_size(const void *block)
{
    return *(const size_t *)((const char *)block - EARLY_HEADER);
}

struct mw_range mw_own_range(void)
{
    return (struct mw_range){(uintptr_t)__ehdr_start,
                             mw_round_up((uintptr_t)_end, (size_t)getpagesize())};
}

bool mw_is_own_address(const void *address)
{
    return mw_range_has(mw_own_range(), (uintptr_t)address);
}

bool mw_is_allocator_address(const void *address)
{
    return mw_range_has(mw_allocator_extent, (uintptr_t)address);
}

bool mw_allocator_is_glibc(void)
{
    return mw_is_allocator_address(gnu_get_libc_version());
}

void mw_note_bypass(const char *name)
{
    static _Atomic unsigned count;

    mw_bypasses[count++ % MW_MAX_BYPASSES] = name;
}
