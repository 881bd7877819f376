#include "ledger/shard.h"

#include "base/memory.h"
#include "ledger/apply.h"
#include "ledger/pool.h"
#include "ledger/state.h"

enum { COLLISIONS_BEFORE_MOVING = 64, COUNTERS_IN_A_BATCH = 127 };

struct mw_shard mw_shards[MW_SHARDS];

_Atomic unsigned mw_shard_moves;
static MW_THREAD_LOCAL uint8_t home_shard;
static MW_THREAD_LOCAL uint8_t collisions;

static unsigned shards_in_use(void)
{
    unsigned moves_so_far = atomic_load(&mw_shard_moves);
    return moves_so_far < MW_SHARDS ? moves_so_far + 1 : MW_SHARDS;
}

static void note_collision(const struct mw_shard *shard)
{
    if (shard != &mw_shards[home_shard] || ++collisions < COLLISIONS_BEFORE_MOVING)
        return;

    unsigned move = atomic_load(&mw_shard_moves);
    /* Wrapping to MW_SHARDS, not to 0, keeps every shard counted as in use. */
    unsigned next = move + 1 == 2 * MW_SHARDS ? MW_SHARDS : move + 1;
    if (atomic_compare_exchange_strong(&mw_shard_moves, &move, next))
        home_shard = (uint8_t)(next % MW_SHARDS);
    collisions = 0;
}

void mw_shard_adopt(struct mw_region *region)
{
    MW_ASSERT(mw_shards[MW_LOAD(region->shard)].queued == 0);
    MW_PUBLISH(region->shard, home_shard);
}

/* A fork may have stopped the last holder half-way through the queue. */
static void finish_locking(struct mw_shard *shard, uint32_t holder_epoch)
{
    if (!mw_lock_wait(&shard->lock, holder_epoch)) {
        shard->takeovers++;
        mw_apply_queue(shard);
    }
}

struct mw_shard *mw_shard_lock_slowly(struct mw_region *region, bool allocating,
                                      struct mw_shard *shard, uint32_t holder_epoch)
{
    for (;;) {
        finish_locking(shard, holder_epoch);
        if (holder_epoch != 0 && allocating && shard == &mw_shards[MW_ACQUIRE(region->shard)]) {
            note_collision(shard);
            if (shard != &mw_shards[home_shard]) {
                mw_apply_queue(shard);
                mw_shard_adopt(region);
            }
        }

        struct mw_shard *owner = &mw_shards[MW_ACQUIRE(region->shard)];
        if (shard == owner)
            return shard;
        mw_unlock(&shard->lock);
        shard = owner;
        holder_epoch = mw_lock_attempt(&shard->lock);
    }
}

unsigned mw_shards_lock_all(void)
{
    unsigned locked = 0;

    MW_ASSERT(mw_thread_state == MW_THREAD_BUSY);
    for (; locked < shards_in_use(); locked++) {
        finish_locking(&mw_shards[locked], mw_lock_attempt(&mw_shards[locked].lock));
        mw_apply_queue(&mw_shards[locked]);
    }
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
        count += MW_LOAD(mw_shards[i].records);
    return (size_t)MW_MAX(count, 0);
}

/* A batch keeps each site's counters on one cache line, and away from other shards'. */
static struct mw_counters *new_counters(struct mw_shard *shard)
{
    _Static_assert(sizeof(struct mw_counters) == MW_LINE_SIZE, "counters fill a cache line");

    if (shard->spare_count == 0) {
        void *batch = mw_memory_keep((COUNTERS_IN_A_BATCH + 1) * MW_LINE_SIZE);
        if (!batch)
            return NULL;

        shard->spare = (void *)mw_round_up((uintptr_t)batch, MW_LINE_SIZE);
        MW_IN_ORDER();
        shard->spare_count = COUNTERS_IN_A_BATCH;
    }
    shard->spare_count--;
    MW_IN_ORDER();
    return &shard->spare[shard->spare_count];
}

struct mw_counters *mw_shard_open_counters(struct mw_shard *shard, uint32_t site)
{
    struct mw_counters ***page = &shard->pages[site / MW_COUNTERS_PER_PAGE];

    if (!*page)
        *page = site < MW_COUNTERS_PER_PAGE ? shard->first_page
                                            : mw_memory_keep(sizeof(shard->first_page));
    if (!*page)
        return NULL;

    struct mw_counters **counters = &(*page)[site % MW_COUNTERS_PER_PAGE];

    if (!*counters)
        *counters = site < MW_FIRST_SITE ? &shard->fixed[site] : new_counters(shard);
    return *counters;
}
