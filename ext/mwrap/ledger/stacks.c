#include "ledger/stacks.h"

#include "base/lock.h"
#include "base/memory.h"
#include "ledger/intern.h"
#include "ledger/state.h"

/* All zero, so that they are in .bss and take no room in the file. */
struct mw_pairs mw_frames;
struct mw_pairs mw_nodes;

static bool pair_matches(const struct mw_intern_node *node, const void *both)
{
    return ((const struct mw_pair *)node)->both == *(const uint64_t *)both;
}

static const struct mw_intern_kind pair_kind = {MW_INTERN_MAX_PARTS, pair_matches};

static struct mw_pair *pair_at(const struct mw_pairs *pairs, uint32_t number)
{
    return &pairs->pages[number / MW_PAGE_PAIRS][number % MW_PAGE_PAIRS];
}

static const struct mw_pair *find(struct mw_pairs *pairs, uint64_t both)
{
    return (struct mw_pair *)mw_intern_find(&pair_kind, &pairs->set, mw_hash_word(0, both), &both);
}

static const struct mw_pair *add(struct mw_pairs *pairs, uint64_t both, uint32_t most)
{
    uint32_t number = MW_LOAD(pairs->count) + 1;
    if (number > most)
        return NULL;

    struct mw_pair **page = &pairs->pages[number / MW_PAGE_PAIRS];
    if (!*page)
        *page = mw_memory_keep(MW_PAGE_PAIRS * sizeof(struct mw_pair));
    if (!*page)
        return NULL;
    if (number == 1)
        mw_memory_count(sizeof(pairs->cache));

    struct mw_pair *pair = pair_at(pairs, number);
    pair->both = both;
    pair->number = number;
    MW_PUBLISH(pairs->count, number);
    return mw_intern_add(&pair_kind, &pairs->set, mw_hash_word(0, both), &pair->node) ? pair : NULL;
}

static MW_NOINLINE const struct mw_pair *find_or_add(struct mw_pairs *pairs, uint64_t both,
                                                     uint32_t most)
{
    const struct mw_pair *pair = find(pairs, both);
    if (pair)
        return pair;

    mw_lock(&pairs->lock);
    pair = find(pairs, both);
    if (!pair)
        pair = add(pairs, both, most);
    mw_unlock(&pairs->lock);
    return pair;
}

MW_INLINE uint32_t intern(struct mw_pairs *pairs, uint32_t first, uint32_t second, uint32_t most)
{
    uint64_t both = (uint64_t)first << 32 | second;
    _Atomic(const struct mw_pair *) *cached = &pairs->cache[mw_cache_slot(
        mw_hash_word(0, both), MW_LOAD(pairs->count), MW_PAIR_CACHE_SIZE)];
    const struct mw_pair *pair = MW_ACQUIRE(*cached);

    if (MW_UNLIKELY(!pair || pair->both != both)) {
        pair = find_or_add(pairs, both, most);
        MW_PUBLISH(*cached, pair);
    }
    return pair ? pair->number : 0;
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
    uint64_t both = pair_at(&mw_frames, number)->both;
    return (struct mw_stack_frame){(uint32_t)(both >> 32), (uint32_t)both};
}

struct mw_stack_node mw_stack_node(uint32_t number)
{
    uint64_t both = pair_at(&mw_nodes, number)->both;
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
