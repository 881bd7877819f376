#include "ledger/stacks.h"

#include "base/lock.h"
#include "base/memory.h"
#include "ledger/intern.h"

enum { PAGE_PAIRS = 1024, CACHE_SIZE = 32768 };

struct pair {
    struct mw_intern_node node;
    uint64_t both;
    uint32_t number;
};

struct pairs {
    struct mw_intern_set set;
    struct mw_lock lock;
    _Atomic uint32_t count;
    struct pair *pages[MW_MAX_NODES / PAGE_PAIRS + 1];
    _Atomic(const struct pair *) cache[CACHE_SIZE];
};

/* All zero, so that they are in .bss and take no room in the file. */
static struct pairs frames;
static struct pairs nodes;

static bool pair_matches(const struct mw_intern_node *node, const void *both)
{
    return ((const struct pair *)node)->both == *(const uint64_t *)both;
}

static const struct mw_intern_kind pair_kind = {MW_INTERN_MAX_PARTS, pair_matches};

static struct pair *pair_at(const struct pairs *pairs, uint32_t number)
{
    return &pairs->pages[number / PAGE_PAIRS][number % PAGE_PAIRS];
}

static const struct pair *find(struct pairs *pairs, uint64_t both)
{
    return (struct pair *)mw_intern_find(&pair_kind, &pairs->set, mw_hash_word(0, both), &both);
}

static const struct pair *add(struct pairs *pairs, uint64_t both, uint32_t most)
{
    uint32_t number = MW_LOAD(pairs->count) + 1;
    if (number > most)
        return NULL;

    struct pair **page = &pairs->pages[number / PAGE_PAIRS];
    if (!*page)
        *page = mw_memory_keep(PAGE_PAIRS * sizeof(struct pair));
    if (!*page)
        return NULL;
    if (number == 1)
        mw_memory_count(sizeof(pairs->cache));

    struct pair *pair = pair_at(pairs, number);
    pair->both = both;
    pair->number = number;
    MW_PUBLISH(pairs->count, number);
    return mw_intern_add(&pair_kind, &pairs->set, mw_hash_word(0, both), &pair->node) ? pair : NULL;
}

static MW_NOINLINE const struct pair *find_or_add(struct pairs *pairs, uint64_t both, uint32_t most)
{
    const struct pair *pair = find(pairs, both);
    if (pair)
        return pair;

    mw_lock(&pairs->lock);
    pair = find(pairs, both);
    if (!pair)
        pair = add(pairs, both, most);
    mw_unlock(&pairs->lock);
    return pair;
}

MW_INLINE uint32_t intern(struct pairs *pairs, uint32_t first, uint32_t second, uint32_t most)
{
    uint64_t both = (uint64_t)first << 32 | second;
    _Atomic(const struct pair *) *cached = &pairs->cache[mw_hash_word(0, both) % CACHE_SIZE];
    const struct pair *pair = MW_ACQUIRE(*cached);

    if (MW_UNLIKELY(!pair || pair->both != both)) {
        pair = find_or_add(pairs, both, most);
        MW_PUBLISH(*cached, pair);
    }
    return pair ? pair->number : 0;
}

uint32_t mw_frame_intern(uint32_t site, uint32_t label)
{
    return intern(&frames, site, label, MW_MAX_FRAMES);
}

uint32_t mw_node_intern(uint32_t caller, uint32_t frame)
{
    return frame ? intern(&nodes, caller, frame, MW_MAX_NODES) : 0;
}

struct mw_stack_frame mw_stack_frame(uint32_t number)
{
    uint64_t both = pair_at(&frames, number)->both;
    return (struct mw_stack_frame){(uint32_t)(both >> 32), (uint32_t)both};
}

struct mw_stack_node mw_stack_node(uint32_t number)
{
    uint64_t both = pair_at(&nodes, number)->both;
    return (struct mw_stack_node){(uint32_t)(both >> 32), (uint32_t)both};
}

uint32_t mw_frame_count(void)
{
    return MW_ACQUIRE(frames.count);
}

uint32_t mw_node_count(void)
{
    return MW_ACQUIRE(nodes.count);
}
