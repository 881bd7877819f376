/* Walks a heap by its chunks' sizes. Where they do not fit, it finds the place at which they do
 * again. */
#include "../file/contents.h"
#include "../file/output.h"
#include "heaps.h"
#include "ledger/ledger.h"

enum kind { DAMAGED, USED, FREE, TOP, FENCE };

struct chunk {
    enum kind kind;
    size_t size;
};

/* 0 if the word is no header of this heap's. */
static size_t size_at(uintptr_t address, const struct mc_heap *heap)
{
    size_t word = mc_word(address + sizeof(size_t));
    size_t wrong =
        MW_CHUNK_IS_MAPPED | MW_NO_SUCH_FLAG | (heap->arena->address ? 0 : MW_NOT_MAIN_ARENA);
    size_t size = word & -(size_t)MW_CHUNK_ALIGNMENT;

    return word & wrong || size > heap->range.end - address ? 0 : size;
}

/* Whether a chunk is used is in the next one's header. A full heap ends with small fences. */
static struct chunk chunk_at(uintptr_t address, const struct mc_heap *heap)
{
    size_t size = size_at(address, heap);
    uintptr_t next = address + size;

    if (!size)
        return (struct chunk){DAMAGED};
    if (size < MW_LEAST_CHUNK) {
        bool is_fence = next + MC_HEADER >= heap->range.end || size_at(next, heap) == MC_HEADER;

        return (struct chunk){is_fence ? FENCE : DAMAGED,
                              MW_MIN(2 * size, heap->range.end - address)};
    }
    if (next == heap->range.end || address == heap->arena->top)
        return (struct chunk){TOP, size};
    if (heap->arena->address && next + MC_HEADER == heap->range.end)
        return (struct chunk){FENCE, size + MC_HEADER};
    if (!size_at(next, heap))
        return (struct chunk){DAMAGED};
    if (mc_word(next + sizeof(size_t)) & MW_PREVIOUS_IN_USE)
        return (struct chunk){USED, size};
    return (struct chunk){mc_word(next) == size ? FREE : DAMAGED, size};
}

bool mc_begins_chunks(uintptr_t address, const struct mc_heap *heap)
{
    enum { ENOUGH = 64 };

    for (unsigned count = 0; count < ENOUGH; count++) {
        struct chunk chunk = chunk_at(address, heap);

        if (chunk.kind != USED && chunk.kind != FREE)
            return chunk.kind == TOP || (chunk.kind == FENCE && count > 0);
        address += chunk.size;
    }
    return true;
}

static void add_used(struct mc_arena *arena, uintptr_t address, size_t size)
{
    uintptr_t block = address + MC_HEADER;

    arena->used_bytes += size;
    arena->used_blocks++;
    mw_ledger_add_now(block, size - sizeof(size_t), (struct mw_origin){mc_glibc.site});
    if (mc_has_size_of_cache(size))
        mw_buffer_add(&mc_glibc.caches, &block, sizeof(block));
}

/* Returns where chunks begin again. After a fence, the gap is what the program took with sbrk. */
static uintptr_t pass_gap(uintptr_t start, const struct mc_heap *heap, bool is_damage)
{
    uintptr_t end = start + (is_damage ? MW_CHUNK_ALIGNMENT : 0);
    uintptr_t known_end = start;

    for (; end < heap->range.end; end += MW_CHUNK_ALIGNMENT) {
        if (end >= known_end) {
            known_end = mw_round_up(end + 1, mc_core.page_size);
            /* The rest was cut off, and is counted as missing. */
            if (!mc_has(end, MC_HEADER))
                break;
        }
        if (mc_begins_chunks(end, heap))
            break;
    }

    bool is_cut = end < heap->range.end && !mc_has(end, MC_HEADER);

    /* The last word of the block before lies in the gap. */
    if (end > start + MC_HEADER)
        mw_buffer_add(&mc_glibc.gaps, &(struct mw_range){start + MC_HEADER, end},
                      sizeof(struct mw_range));
    mc_glibc.unread_bytes += is_damage && !is_cut ? end - start : 0;
    return is_cut ? heap->range.end : end;
}

uintptr_t mc_walk_heap(const struct mc_heap *heap, bool end_is_known)
{
    enum { CHUNKS_BETWEEN_NEWS = 1 << 16 };
    static uint64_t bytes_walked;
    struct mc_arena *arena = heap->arena;
    uintptr_t address = heap->range.start;

    for (uint64_t count = 1; address + MC_HEADER <= heap->range.end; count++) {
        struct chunk chunk = chunk_at(address, heap);

        if (chunk.kind == DAMAGED) {
            address = pass_gap(address, heap, true);
            continue;
        }
        if (chunk.kind == USED)
            add_used(arena, address, chunk.size);
        arena->free_bytes += chunk.kind == FREE || chunk.kind == TOP ? chunk.size : 0;
        arena->top_bytes += chunk.kind == TOP ? chunk.size : 0;
        address += chunk.size;
        bytes_walked += chunk.size;
        if (chunk.kind == TOP || (chunk.kind == FENCE && !end_is_known))
            break;
        if (chunk.kind == FENCE)
            address = pass_gap(address, heap, false);
        if (count % CHUNKS_BETWEEN_NEWS == 0)
            mc_progress("Walking the heap", bytes_walked, mc_core.size);
    }
    return address;
}
