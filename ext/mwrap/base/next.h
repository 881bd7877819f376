/* The real allocator, and the other functions that the hooks pass their calls on to. */
#pragma once

#include <sys/types.h>

#include "base/base.h"

#define MW_CALLER __builtin_return_address(0)

struct mw_next {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void *(*reallocarray)(void *block, size_t count, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*mmap)(void *address, size_t size, int protection, int flags, int fd, off_t offset);
    int (*munmap)(void *address, size_t size);
    void *(*mremap)(void *address, size_t old_size, size_t size, int flags, ...);
    int (*pthread_create)(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument);
    int (*dlclose)(void *handle);
};

/*
 * The first definitions in the loader's search order: mwrap's hooks, unless another library is
 * ahead.
 */
struct mw_first {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*realloc)(void *block, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
};

/*
 * Until mw_next_resolve returns, mw_next points to stand-ins that serve the few calls that dlsym
 * makes.
 */
MW_SHARED struct mw_next mw_next;
MW_SHARED struct mw_first mw_first;

void mw_next_resolve(void);

typedef void *mw_finder(const char *name);
void mw_next_resolve_with(mw_finder *behind, mw_finder *first);

enum { MW_EARLY_BYTES = 16384 };
MW_SHARED char mw_early_memory[MW_EARLY_BYTES];

/* Whether the block came from those stand-ins, and so must never reach the real allocator. */
MW_INLINE bool mw_is_early_block(const void *block)
{
    return (uintptr_t)block - (uintptr_t)mw_early_memory < MW_EARLY_BYTES;
}

size_t mw_early_block_size(const void *block);

/* The linker defines these, as the ends of mwrap.so. */
MW_SHARED const char __ehdr_start[];
MW_SHARED const char _end[];

/* It is shared for the functions below, and so that snapshot/anchor.h can list it. */
MW_SHARED struct mw_range mw_allocator_extent;

/*
 * The address ranges of this mwrap.so and of the library that has the next malloc, with their
 * static data.
 */
struct mw_range mw_own_range(void);
static inline struct mw_range mw_allocator_range(void)
{
    return mw_allocator_extent;
}

bool mw_is_own_address(const void *address);
bool mw_is_allocator_address(const void *address);
bool mw_allocator_is_glibc(void);

/* The allocator's private entry points that the program has called, which are not tracked. */
enum { MW_MAX_BYPASSES = 32 };
MW_SHARED _Atomic(const char *) mw_bypasses[MW_MAX_BYPASSES];

/* Call it once for each name, which must be static. It may be called inside malloc. */
void mw_note_bypass(const char *name);
