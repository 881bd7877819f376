#include "ledger/shard.h"

#include "ledger/memory.h"

enum { COLLISIONS_BEFORE_MOVING = 64 };

struct mw_shard mw_shards[MW_SHARDS];

static _Atomic unsigned moves;
static MW_THREAD_LOCAL uint8_t home_shard;
static MW_THREAD_LOCAL uint8_t collisions;

static unsigned shards_in_use(void)
{
    unsigned moves_so_far = atomic_load(&moves);
    return moves_so_far < MW_SHARDS ? moves_so_far + 1 : MW_SHARDS;
}

static void note_collision(const struct mw_shard *shard)
{
    if (shard != &mw_shards[home_shard] || ++collisions < COLLISIONS_BEFORE_MOVING)
        return;

    unsigned move = atomic_load(&moves);
    /* Wrapping to MW_SHARDS, not to 0, keeps every shard counted as in use. */
    unsigned next = move + 1 == 2 * MW_SHARDS ? MW_SHARDS : move + 1;
    if (atomic_compare_exchange_strong(&moves, &move, next))
        home_shard = (uint8_t)(next % MW_SHARDS);
    collisions = 0;
}

void mw_shard_adopt(struct mw_region *region)
{
    MW_PUBLISH(region->shard, home_shard);
}

MW_COLD struct mw_shard *mw_shard_wait(struct mw_region *region, struct mw_shard *attempted,
                                       uint32_t holder_epoch, bool allocating)
{
    struct mw_shard *shard = attempted;
    bool adopt = allocating && holder_epoch != 0;

    if (adopt)
        note_collision(shard);
    mw_lock_wait(&shard->lock, holder_epoch);
    for (;;) {
        if (adopt && shard == &mw_shards[MW_ACQUIRE(region->shard)]) {
            mw_shard_adopt(region);
            adopt = false;
        }

        struct mw_shard *owner = &mw_shards[MW_ACQUIRE(region->shard)];
        if (owner == shard)
            return shard;
        mw_unlock(&shard->lock);
        shard = owner;
        mw_lock(&shard->lock);
    }
}

unsigned mw_shards_lock_all(void)
{
    unsigned locked = 0;

    while (locked < shards_in_use())
        mw_lock(&mw_shards[locked++].lock);
    return locked;
}

void mw_shards_unlock_all(unsigned count)
{
    while (count > 0)
        mw_unlock(&mw_shards[--count].lock);
}

size_t mw_shards_record_count(void)
{
    int64_t count = 0;

    for (unsigned i = shards_in_use(); i-- > 0;)
        count += (int64_t)(MW_LOAD(mw_shards[i].records_added) -
                           MW_LOAD(mw_shards[i].records_removed));
    return (size_t)MW_MAX(count, 0);
}

struct mw_counters *mw_shard_open_counters(struct mw_shard *shard, uint32_t site)
{
    struct mw_counters **page = &shard->pages[site / MW_SITES_PER_PAGE];

    if (!*page)
        *page = mw_memory_keep(MW_SITES_PER_PAGE * sizeof(struct mw_counters));
    return mw_shard_counters(shard, site);
}
