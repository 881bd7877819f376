#include "base/memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/mappings.h"
#include "base/next.h"

enum { CHUNK_SIZE = 256 * 1024, ALIGNMENT = 16 };

struct chunk {
    size_t size;
    size_t used;
};

static struct mw_lock chunk_lock;
static struct chunk *open_chunk;
_Atomic size_t mw_bytes_in_use;

void mw_memory_mark_sparse(void *start, size_t size)
{
    int saved_errno = errno;
    size_t before = (uintptr_t)start % (size_t)getpagesize();

    madvise((char *)start - before, before + size, MADV_NOHUGEPAGE);
    errno = saved_errno;
}

void mw_memory_empty(void *start, size_t size)
{
    int saved_errno = errno;

    madvise(start, size, MADV_DONTNEED);
    errno = saved_errno;
}

void *mw_memory_map_unlisted(size_t size)
{
    int saved_errno = errno;
    void *start =
        mw_next.mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    errno = saved_errno;
    return start == MAP_FAILED ? NULL : start;
}

void *mw_memory_map(size_t size)
{
    void *start = mw_memory_map_unlisted(size);

    if (!start)
        return NULL;
    mw_memory_mark_sparse(start, size);
    mw_mapping_add((uintptr_t)start, size, MW_OWNER_LEDGER);
    return start;
}

void *mw_memory_remap(void *start, size_t old_size, size_t size)
{
    int saved_errno = errno;

    mw_mapping_remove((uintptr_t)start, old_size);

    void *moved = mw_next.mremap(start, old_size, size, MREMAP_MAYMOVE, NULL);
    bool failed = moved == MAP_FAILED;

    errno = saved_errno;
    mw_mapping_add((uintptr_t)(failed ? start : moved), failed ? old_size : size, MW_OWNER_LEDGER);
    return failed ? NULL : moved;
}

void mw_memory_unmap(void *start, size_t size)
{
    int saved_errno = errno;

    mw_mapping_remove((uintptr_t)start, size);
    if (size > 0)
        mw_next.munmap(start, size);
    errno = saved_errno;
}

static bool make_room(size_t size)
{
    if (open_chunk && open_chunk->size - open_chunk->used >= size)
        return true;

    size_t chunk_size = mw_round_up(size + sizeof(struct chunk), CHUNK_SIZE);
    struct chunk *chunk = mw_memory_map(chunk_size);
    if (!chunk)
        return false;
    *chunk = (struct chunk){.size = chunk_size, .used = sizeof(struct chunk)};
    MW_IN_ORDER();
    open_chunk = chunk;
    return true;
}

void *mw_memory_keep(size_t size)
{
    void *kept = NULL;

    size = mw_round_up(size, ALIGNMENT);
    mw_lock(&chunk_lock);
    if (make_room(size)) {
        kept = (char *)open_chunk + open_chunk->used;
        open_chunk->used += size;
        mw_memory_count((ptrdiff_t)size);
    }
    mw_unlock(&chunk_lock);
    return kept;
}

void mw_memory_count(ptrdiff_t bytes)
{
    atomic_fetch_add_explicit(&mw_bytes_in_use, (size_t)bytes, memory_order_relaxed);
}

size_t mw_memory_in_use(void)
{
    return MW_LOAD(mw_bytes_in_use);
}
