#include "ledger/stacks.h"

#include "base/lock.h"
#include "base/memory.h"
#include "ledger/state.h"

/* All zero, so that they are in .bss and take no room in the file. */
struct mw_pairs mw_frames;
struct mw_pairs mw_nodes;

_Static_assert((int)MW_MAX_NODES <= MW_LOOKUP_MOST, "every node can be looked up");

MW_INLINE uint64_t *pair_at(const struct mw_pairs *pairs, uint32_t number)
{
    return &pairs->pages[number / MW_PAGE_PAIRS][number % MW_PAGE_PAIRS];
}

static uint64_t hash_of(const void *pairs, uint32_t number)
{
    return mw_hash_word(0, *pair_at(pairs, number));
}

MW_INLINE uint32_t find(const struct mw_pairs *pairs, uint64_t both)
{
    struct mw_lookup_search search = {mw_hash_word(0, both)};
    uint32_t number;

    do
        number = mw_lookup_next(&pairs->lookup, &search);
    while (MW_UNLIKELY(number && *pair_at(pairs, number) != both));
    return number;
}

static uint32_t add(struct mw_pairs *pairs, uint64_t both, uint32_t most)
{
    uint32_t number = MW_LOAD(pairs->count) + 1;
    if (number > most)
        return 0;

    uint64_t **page = &pairs->pages[number / MW_PAGE_PAIRS];
    if (!*page)
        *page = mw_memory_keep(MW_PAGE_PAIRS * sizeof(both));
    if (!*page || !mw_lookup_reserve(&pairs->lookup, number, hash_of, pairs))
        return 0;
    *pair_at(pairs, number) = both;
    MW_PUBLISH(pairs->count, number);
    mw_lookup_add(&pairs->lookup, number, hash_of(pairs, number));
    return number;
}

static MW_NOINLINE uint32_t find_or_add(struct mw_pairs *pairs, uint64_t both, uint32_t most)
{
    mw_lock(&pairs->lock);

    uint32_t number = find(pairs, both) ?: add(pairs, both, most);

    mw_unlock(&pairs->lock);
    return number;
}

MW_INLINE uint32_t intern(struct mw_pairs *pairs, uint32_t first, uint32_t second, uint32_t most)
{
    uint64_t both = (uint64_t)first << 32 | second;
    uint32_t number = find(pairs, both);

    return MW_LIKELY(number) ? number : find_or_add(pairs, both, most);
}

uint32_t mw_frame_intern(uint32_t site, uint32_t label)
{
    return intern(&mw_frames, site, label, MW_MAX_FRAMES);
}

uint32_t mw_node_intern(uint32_t caller, uint32_t frame)
{
    return frame ? intern(&mw_nodes, caller, frame, MW_MAX_NODES) : 0;
}

struct mw_stack_frame mw_stack_frame(uint32_t number)
{
    uint64_t both = *pair_at(&mw_frames, number);
    return (struct mw_stack_frame){(uint32_t)(both >> 32), (uint32_t)both};
}

struct mw_stack_node mw_stack_node(uint32_t number)
{
    uint64_t both = *pair_at(&mw_nodes, number);
    return (struct mw_stack_node){(uint32_t)(both >> 32), (uint32_t)both};
}

uint32_t mw_frame_count(void)
{
    return MW_ACQUIRE(mw_frames.count);
}

uint32_t mw_node_count(void)
{
    return MW_ACQUIRE(mw_nodes.count);
}
