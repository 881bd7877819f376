/* What mwrap assumes of the memory that glibc's allocator maps. */
#pragma once

#include <unistd.h>

#include "base/base.h"

/* Each arena but the first has heaps of this size and alignment. */
enum { MW_GLIBC_HEAP = 64 << 20 };

/* The start of such a heap. The arena itself follows it in the arena's first heap. */
struct mw_glibc_heap {
    uintptr_t arena;
    uintptr_t previous;
    size_t size;
    size_t writable;
};

/* The header before each block. `previous_size` is the last word of the block before, if any. */
struct mw_glibc_chunk {
    size_t previous_size;
    size_t size; /* with these flags */
};

enum { MW_PREVIOUS_IN_USE = 1, MW_CHUNK_IS_MAPPED = 2, MW_NOT_MAIN_ARENA = 4, MW_NO_SUCH_FLAG = 8 };
enum { MW_CHUNK_ALIGNMENT = 16, MW_LEAST_CHUNK = 32 };

static inline bool mw_glibc_heap_fits(const struct mw_glibc_heap *heap, size_t alignment)
{
    enum { ARENA_OFFSET_BELOW = 256 };

    return heap->arena && heap->arena % alignment < ARENA_OFFSET_BELOW &&
           heap->previous % alignment == 0 && heap->size && heap->size <= heap->writable &&
           heap->writable <= MW_GLIBC_HEAP;
}

/*
 * The size of the mapping that begins with this header, if that is one large block's and has at
 * most `room` bytes, or else 0. From glibc 2.43, the header's size leaves out the header.
 */
static inline size_t mw_glibc_mapping_size(struct mw_glibc_chunk header, size_t room)
{
    size_t stated = header.size - MW_CHUNK_IS_MAPPED;
    size_t size = mw_round_up(stated, (size_t)getpagesize());
    bool fits = header.previous_size == 0 && (size == stated || size == stated + sizeof(header));

    return fits && size <= room ? size : 0;
}
