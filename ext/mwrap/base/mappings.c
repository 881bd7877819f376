/*
 * The mappings are a skip list. Nodes are linked from the bottom level up and unlinked from the top
 * down, so the list is valid after every store.
 */
#include "base/mappings.h"

#include <unistd.h>

#include "base/lock.h"
#include "base/memory.h"

/* One change needs at most two new nodes, and recording a new chunk of nodes needs two more. */
enum { LEVELS = MW_MAPPING_LEVELS, CHUNK_SIZE = 64 * 1024, SPARE_NODES = 4, FIRST_NODES = 128 };

struct mw_mapping_node mw_mapping_head;
_Atomic bool mw_mapping_was_dropped;

static struct mw_lock lock;
static MW_THREAD_LOCAL bool has_lock;
/* Set by find_before. It is not a local, to save stack inside malloc. */
static struct mw_mapping_node *path[LEVELS];
static struct mw_mapping_node first_nodes[FIRST_NODES];
static struct mw_mapping_node *free_nodes;
static size_t free_count;
static size_t node_count;

static void give_back(struct mw_mapping_node *node)
{
    node->next[0] = free_nodes;
    MW_IN_ORDER();
    free_nodes = node;
    MW_IN_ORDER();
    free_count++;
}

/* Fills `path` with the last node of each level that starts below the address. */
static struct mw_mapping_node *find_before(uintptr_t address)
{
    struct mw_mapping_node *node = &mw_mapping_head;

    for (int level = LEVELS - 1; level >= 0; level--) {
        while (node->next[level] && node->next[level]->mapping.start < address)
            node = node->next[level];
        path[level] = node;
    }
    return node;
}

static void link_after_path(struct mw_mapping mapping)
{
    struct mw_mapping_node *node = free_nodes;
    uint64_t random_bits = mw_hash_word(0, mapping.start);

    MW_ASSERT(free_count > 0 && mapping.start < mapping.end);
    free_count--;
    MW_IN_ORDER();
    free_nodes = node->next[0];
    MW_IN_ORDER();
    *node = (struct mw_mapping_node){.mapping = mapping};
    for (int level = 0; level < LEVELS; level++, random_bits <<= 2) {
        node->next[level] = path[level]->next[level];
        MW_IN_ORDER();
        path[level]->next[level] = node;
        if (random_bits >> 62)
            break;
    }
}

static void unlink_after_path(void)
{
    struct mw_mapping_node *node = path[0]->next[0];

    for (int level = LEVELS - 1; level >= 0; level--) {
        if (path[level]->next[level] == node)
            path[level]->next[level] = node->next[level];
        MW_IN_ORDER();
    }
    give_back(node);
}

static void clear(uintptr_t start, uintptr_t end)
{
    struct mw_mapping_node *before = find_before(start);

    if (before->mapping.end > end)
        link_after_path((struct mw_mapping){end, before->mapping.end, before->mapping.owner});
    before->mapping.end = MW_MIN(before->mapping.end, start);
    while (before->next[0] && before->next[0]->mapping.end <= end)
        unlink_after_path();
    if (before->next[0] && before->next[0]->mapping.start < end)
        before->next[0]->mapping.start = end;
}

static void put(struct mw_mapping mapping)
{
    clear(mapping.start, mapping.end);

    struct mw_mapping *before = &path[0]->mapping;
    struct mw_mapping *after = path[0]->next[0] ? &path[0]->next[0]->mapping : NULL;
    bool joins_after = after && after->start == mapping.end && after->owner == mapping.owner;

    if (path[0] != &mw_mapping_head && before->end == mapping.start &&
        before->owner == mapping.owner) {
        uintptr_t end = joins_after ? after->end : mapping.end;
        if (joins_after)
            unlink_after_path();
        before->end = end;
    } else if (joins_after) {
        after->start = mapping.start;
    } else {
        link_after_path(mapping);
    }
}

static void add_nodes(struct mw_mapping_node *nodes, size_t count)
{
    node_count += count;
    while (count-- > 0)
        give_back(&nodes[count]);
}

/* Maps a new chunk of nodes if few are left. */
static bool has_spare_nodes(void)
{
    if (node_count == 0)
        add_nodes(first_nodes, FIRST_NODES);
    if (free_count >= SPARE_NODES || node_count >= MW_MAX_MAPPINGS)
        return free_count >= SPARE_NODES;

    void *chunk = mw_memory_map_unlisted(CHUNK_SIZE);

    if (!chunk)
        return false;
    mw_memory_count(CHUNK_SIZE);
    add_nodes(chunk, CHUNK_SIZE / sizeof(struct mw_mapping_node));
    put((struct mw_mapping){(uintptr_t)chunk, (uintptr_t)chunk + CHUNK_SIZE, MW_OWNER_LEDGER});
    return true;
}

static bool enter(void)
{
    if (has_lock)
        return false;
    has_lock = true;
    MW_IN_ORDER();
    mw_lock(&lock);
    return true;
}

static void leave(void)
{
    mw_unlock(&lock);
    MW_IN_ORDER();
    has_lock = false;
}

static struct mw_mapping run_at(uintptr_t address)
{
    const struct mw_mapping_node *node = find_before(address + 1);

    if (node->mapping.end > address)
        return (struct mw_mapping){address, node->mapping.end, node->mapping.owner};
    return (struct mw_mapping){address, node->next[0] ? node->next[0]->mapping.start : UINTPTR_MAX,
                               MW_OWNER_UNKNOWN};
}

static uint32_t change(uintptr_t start, size_t size, uint32_t owner)
{
    size_t page_size = (size_t)getpagesize();
    uintptr_t end = start + mw_round_up(size, page_size);

    /* The kernel rejects such arguments too, so there is nothing to record. */
    if (end <= start || start % page_size != 0 || !enter())
        return MW_OWNER_UNKNOWN;

    uint32_t old_owner = run_at(start).owner;
    if (!has_spare_nodes())
        mw_mapping_was_dropped = true;
    else if (owner == MW_OWNER_UNKNOWN)
        clear(start, end);
    else
        put((struct mw_mapping){start, end, owner});
    leave();
    return old_owner;
}

void mw_mapping_add(uintptr_t start, size_t size, uint32_t owner)
{
    change(start, size, owner);
}

uint32_t mw_mapping_remove(uintptr_t start, size_t size)
{
    return change(start, size, MW_OWNER_UNKNOWN);
}

struct mw_mapping mw_mapping_at(uintptr_t address)
{
    struct mw_mapping run = {address, UINTPTR_MAX, MW_OWNER_UNKNOWN};

    if (enter()) {
        run = run_at(address);
        leave();
    }
    return run;
}

bool mw_mappings_are_complete(void)
{
    return !mw_mapping_was_dropped;
}

bool mw_mappings_are_sorted(void)
{
    bool sorted = true;

    if (!enter())
        return true;
    for (int level = 0; level < LEVELS; level++) {
        for (const struct mw_mapping_node *node = mw_mapping_head.next[level]; node;
             node = node->next[level])
            sorted &=
                node->mapping.start < node->mapping.end &&
                (!node->next[level] || node->mapping.start < node->next[level]->mapping.start);
    }
    leave();
    return sorted;
}
