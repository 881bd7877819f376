#include "ledger/huge.h"

#include "base/fork.h"
#include "ledger/index.h"

enum { MOST_MOVES = 32 };

static struct mw_move {
    _Atomic bool is_taken;
    uint32_t epoch; /* a fork lacks the thread that would end the move */
    struct mw_placed_block placed;
    _Atomic uintptr_t destination;
} moves[MOST_MOVES];

struct mw_move *mw_move_begin(struct mw_placed_block placed)
{
    if (placed.block.size < MW_HUGE_BLOCK)
        return NULL;
    for (struct mw_move *move = moves; move < moves + MOST_MOVES; move++) {
        if (!atomic_exchange(&move->is_taken, true)) {
            move->epoch = MW_LOAD(mw_fork_epoch);
            move->placed = placed;
            MW_STORE(move->destination, 0);
            return move;
        }
    }
    return NULL;
}

void mw_move_arrive(struct mw_move *move, uintptr_t destination)
{
    MW_STORE(move->destination, destination);
}

void mw_move_end(struct mw_move *move)
{
    MW_PUBLISH(move->is_taken, false);
}

static bool is_recorded(uintptr_t address)
{
    const struct mw_region *region = address ? mw_index_find(address) : NULL;

    return region && mw_region_find(region, mw_key(address)).bucket;
}

static void add_recorded(struct mw_buffer *list, struct mw_region *region, uintptr_t start)
{
    uint16_t key = mw_region_big_key(region);
    struct mw_slot slot = key ? mw_region_find(region, key) : (struct mw_slot){0};

    if (!slot.bucket)
        return;

    struct mw_placed_block placed = {start + key - 1,
                                     {slot.bucket->records[slot.index], region->big_size}};

    mw_buffer_add(list, &placed, sizeof(placed));
}

void mw_list_huge_blocks(struct mw_buffer *list)
{
    uint32_t epoch = mw_fork_current_epoch();
    unsigned shard_count = mw_shards_lock_all();
    struct mw_index_walk walk = {0};

    for (struct mw_region *region; (region = mw_index_next(&walk));) {
        if (region->big_size >= MW_HUGE_BLOCK)
            add_recorded(list, region, mw_index_start_of(&walk, region));
    }
    for (const struct mw_move *move = moves; move < moves + MOST_MOVES; move++) {
        if (MW_LOAD(move->is_taken) && move->epoch == epoch &&
            !is_recorded(MW_LOAD(move->destination)))
            mw_buffer_add(list, &move->placed, sizeof(move->placed));
    }
    mw_shards_unlock_all(shard_count);
}
