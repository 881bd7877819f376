#include "ledger/index.h"

#include "base/lock.h"
#include "base/memory.h"
#include "ledger/state.h"

_Atomic(struct mw_leaf *) mw_leaves[MW_LEAVES];

static struct mw_lock leaf_lock;
_Atomic(struct mw_leaf *) mw_newest_leaf;

static struct mw_leaf *open_leaf(uintptr_t leaf_number)
{
    mw_lock(&leaf_lock);
    struct mw_leaf *leaf = MW_LOAD(mw_leaves[leaf_number]);
    if (!leaf) {
        leaf = mw_memory_map(sizeof(*leaf));
        if (leaf) {
            leaf->start = leaf_number << (MW_LEAF_BITS + MW_REGION_BITS);
            MW_STORE(leaf->older, MW_LOAD(mw_newest_leaf));
            MW_PUBLISH(mw_newest_leaf, leaf);
            MW_PUBLISH(mw_leaves[leaf_number], leaf);
        }
    }
    mw_unlock(&leaf_lock);
    return leaf;
}

struct mw_region *mw_index_open(uintptr_t address)
{
    uintptr_t leaf_number = address << 8 >> (8 + MW_LEAF_BITS + MW_REGION_BITS);
    if (leaf_number >= MW_LEAVES)
        return NULL;

    struct mw_leaf *leaf = MW_ACQUIRE(mw_leaves[leaf_number]);
    if (!leaf)
        leaf = open_leaf(leaf_number);
    if (!leaf)
        return NULL;

    size_t number = (address >> MW_REGION_BITS) % MW_LEAF_REGIONS;
    uint64_t group = (uint64_t)1 << (number / MW_GROUP_REGIONS);
    if (!(MW_LOAD(leaf->groups_used) & group) &&
        !(atomic_fetch_or(&leaf->groups_used, group) & group))
        mw_memory_count(MW_GROUP_REGIONS * sizeof(struct mw_region));
    return &leaf->regions[number];
}

struct mw_region *mw_index_next(struct mw_index_walk *walk)
{
    if (!walk->leaf)
        walk->leaf = MW_ACQUIRE(mw_newest_leaf);

    for (; walk->leaf; *walk = (struct mw_index_walk){MW_LOAD(walk->leaf->older), 0}) {
        while (walk->next < MW_LEAF_REGIONS) {
            struct mw_region *region = &walk->leaf->regions[walk->next];
            bool group_used =
                MW_LOAD(walk->leaf->groups_used) >> (walk->next / MW_GROUP_REGIONS) & 1;

            walk->next += group_used ? 1 : MW_GROUP_REGIONS - walk->next % MW_GROUP_REGIONS;
            if (group_used && MW_LOAD(region->table))
                return region;
        }
    }
    return NULL;
}
