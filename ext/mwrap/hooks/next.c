#include "hooks/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hooks/objects.h"

enum { EARLY_HEADER = 16 };

/* The linker defines these. */
MW_SHARED const char __ehdr_start[];
MW_SHARED const char _end[];

/* Used by the one thread that resolves, and never reused, so it is always zero. */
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

static struct mw_range allocator;

struct mw_next mw_next = {
    .malloc = early_malloc,
    .free = early_free,
    .calloc = early_calloc,
    .realloc = early_realloc,
    .mmap = kernel_mmap,
    .munmap = kernel_munmap,
    .mremap = kernel_mremap,
};
struct mw_front mw_front;

void mw_next_resolve(void)
{
    struct mw_next next = {
        .malloc = dlsym(RTLD_NEXT, "malloc"),
        .free = dlsym(RTLD_NEXT, "free"),
        .calloc = dlsym(RTLD_NEXT, "calloc"),
        .realloc = dlsym(RTLD_NEXT, "realloc"),
        .posix_memalign = dlsym(RTLD_NEXT, "posix_memalign"),
        .aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc"),
        .memalign = dlsym(RTLD_NEXT, "memalign"),
        .valloc = dlsym(RTLD_NEXT, "valloc"),
        .mmap = dlsym(RTLD_NEXT, "mmap"),
        .munmap = dlsym(RTLD_NEXT, "munmap"),
        .mremap = dlsym(RTLD_NEXT, "mremap"),
        .pthread_create = dlsym(RTLD_NEXT, "pthread_create"),
        .dlclose = dlsym(RTLD_NEXT, "dlclose"),
    };

    mw_front = (struct mw_front){
        .malloc = dlsym(RTLD_DEFAULT, "malloc"),
        .free = dlsym(RTLD_DEFAULT, "free"),
        .realloc = dlsym(RTLD_DEFAULT, "realloc"),
        .memalign = dlsym(RTLD_DEFAULT, "memalign"),
    };
    allocator = mw_object_range(next.malloc);
    mw_next = next;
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

struct mw_range mw_allocator_range(void)
{
    return allocator;
}

bool mw_is_own_address(const void *address)
{
    return mw_range_has(mw_own_range(), (uintptr_t)address);
}

bool mw_is_allocator_address(const void *address)
{
    return mw_range_has(allocator, (uintptr_t)address);
}

bool mw_allocator_is_glibc(void)
{
    return mw_is_allocator_address(gnu_get_libc_version());
}
