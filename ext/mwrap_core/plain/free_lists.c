/*
 * Chunks in a fast bin or in a thread's cache are free, but their headers say that they are used.
 * Both are lists of one size each. From glibc 2.32 a link is masked with its own address.
 */
#include "../file/contents.h"
#include "heaps.h"
#include "ledger/ledger.h"

enum { CACHE_BINS = 64, MOST_BINS = 76, MASK_SHIFT = 12 };

struct list {
    uintptr_t first;
    size_t to_link;    /* from what a link points at to the next link */
    size_t chunk_size; /* 0 for any */
    bool is_masked;
};

/* The bytes of each count, and how many counts and lists there are. */
struct cache_layout {
    size_t chunk_size;
    size_t count_size;
    size_t bins;
};

/* Up to glibc 2.29, up to 2.41, and later. */
static const struct cache_layout layouts[] = {
    {0x250, 1, 64}, {0x290, 2, 64}, {0x300, 2, MOST_BINS}};

/* A chunk is not split if too little would be left of it. */
static const struct cache_layout *layout_for(size_t chunk_size)
{
    for (size_t i = 0; i < MW_COUNT(layouts); i++) {
        if (chunk_size - layouts[i].chunk_size < MW_LEAST_CHUNK)
            return &layouts[i];
    }
    return NULL;
}

static const struct mc_heap *heap_at(uintptr_t address)
{
    const struct mc_heap *heaps = (const struct mc_heap *)mc_glibc.heaps.bytes;
    size_t count = mc_glibc.heaps.length / sizeof(*heaps);
    size_t at = mw_range_search_in(heaps, count, sizeof(*heaps), address);

    return at < count && mw_range_has(heaps[at].range, address) ? &heaps[at] : NULL;
}

/* The size of the chunk if the block counts as used, or else 0. */
static size_t used_size(uintptr_t block)
{
    const struct mw_region *region =
        block % MW_CHUNK_ALIGNMENT || !heap_at(block) ? NULL : mw_index_find(block);
    struct mw_slot slot = region ? mw_region_find(region, mw_key(block)) : (struct mw_slot){0};

    return slot.bucket
               ? mw_region_block_size(region, slot.bucket->records[slot.index]) + sizeof(size_t)
               : 0;
}

static bool fits(const struct list *list, uintptr_t entry)
{
    size_t size = used_size(entry + list->to_link);

    return size && (!list->chunk_size || size == list->chunk_size);
}

static uintptr_t next_of(const struct list *list, uintptr_t entry)
{
    uintptr_t link = entry + list->to_link;

    return mc_word(link) ^ (list->is_masked ? link >> MASK_SHIFT : 0);
}

/* Stops at a link that does not fit, as after a write to freed memory, or a second free. */
static void remove_list(const struct list *list, bool is_cache)
{
    uintptr_t entry = list->first;

    for (; fits(list, entry); entry = next_of(list, entry)) {
        uintptr_t block = entry + list->to_link;
        struct mc_arena *arena = heap_at(block)->arena;
        size_t size = used_size(block);

        arena->used_bytes -= size;
        arena->used_blocks--;
        *(is_cache ? &arena->cached_bytes : &arena->free_bytes) += size;
        mw_ledger_remove_now(block, 0);
    }
    mc_glibc.broken_lists += entry && (is_cache || entry != list->first);
}

/* Whether its first link, if it is unmasked, is null or leads to a chunk of the list's. */
static bool looks_masked(struct list list)
{
    list.is_masked = true;

    uintptr_t next = next_of(&list, list.first);

    return !next || fits(&list, next);
}

static void remove_fast_bins(const struct mc_arena *arena)
{
    for (size_t i = 0; i < MC_FAST_BINS; i++) {
        uintptr_t bin = arena->bins + MC_TOP - (MC_FAST_BINS - i) * sizeof(uintptr_t);
        struct list list = {mc_word(bin), MC_HEADER, MW_LEAST_CHUNK + i * MW_CHUNK_ALIGNMENT};

        list.is_masked = looks_masked(list);
        remove_list(&list, false);
    }
}

static size_t length_of(const struct list *list, size_t most)
{
    size_t length = 0;

    for (uintptr_t entry = list->first; length <= most && fits(list, entry);
         entry = next_of(list, entry))
        length++;
    return length;
}

static struct list cache_list(uintptr_t cache, const struct cache_layout *layout, size_t bin)
{
    uintptr_t heads = cache + layout->bins * layout->count_size;

    return (struct list){mc_word(heads + bin * sizeof(uintptr_t)), 0,
                         bin < CACHE_BINS ? MW_LEAST_CHUNK + bin * MW_CHUNK_ALIGNMENT : 0};
}

/* A list of a cache starts with a chunk of its own size, and has masked links or the length that
 * its count gives. */
static bool is_of_cache(struct list *list, uintptr_t cache, const struct cache_layout *layout,
                        size_t bin)
{
    uint16_t count = 0;

    if (!fits(list, list->first))
        return false;
    mc_read(cache + bin * layout->count_size, &count, layout->count_size);
    list->is_masked = looks_masked(*list);
    return list->is_masked || (count && length_of(list, count) == count);
}

/* A program's own table may have the size of a cache, and a few of a real cache's lists may be
 * damaged. */
static void remove_if_cache(uintptr_t cache, const struct cache_layout *layout)
{
    struct list lists[MOST_BINS];
    size_t sound = 0;
    size_t wrong = 0;

    for (size_t bin = 0; bin < layout->bins; bin++) {
        lists[bin] = cache_list(cache, layout, bin);
        if (lists[bin].first)
            ++*(is_of_cache(&lists[bin], cache, layout, bin) ? &sound : &wrong);
    }
    for (size_t bin = 0; sound && sound >= wrong && bin < layout->bins; bin++)
        remove_list(&lists[bin], true);
}

void mc_remove_cached(void)
{
    const uintptr_t *caches = (const uintptr_t *)mc_glibc.caches.bytes;

    for (size_t i = 0; i < mc_glibc.arena_count; i++) {
        if (mc_glibc.arenas[i].bins)
            remove_fast_bins(&mc_glibc.arenas[i]);
    }
    for (size_t i = 0; i < mc_glibc.caches.length / sizeof(*caches); i++) {
        const struct cache_layout *layout = layout_for(used_size(caches[i]));

        if (layout)
            remove_if_cache(caches[i], layout);
    }
}

bool mc_has_size_of_cache(size_t chunk_size)
{
    return layout_for(chunk_size) != NULL;
}
