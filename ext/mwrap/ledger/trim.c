#include "ledger/trim.h"

#include "ledger/apply.h"
#include "ledger/index.h"
#include "ledger/pool.h"

/*
 * Tables are left alone while they take less than this, so that churn does not rebuild them. With
 * few records, as when a spike is over, a rebuild is cheap and the slack is smaller.
 */
enum { BYTES_PER_RECORD = 17, SLACK_BYTES = 4 << 20, SMALL_SLACK_BYTES = 1 << 20 };
enum { FEW_RECORDS = 32768 };

/* The most work that one call does, which bounds the program's pause. */
enum { MOST_VISITS = 512, MOST_MOVED_RECORDS = 8 * MW_FREES_PER_TRIM };

static struct mw_lock trim_lock;
static struct mw_index_walk saved_walk;
static size_t bytes_at_start_of_walk;

/*
 * A heap of large blocks never gets under the limit. So after a walk that saved nothing, the next
 * waits until one of these has been passed.
 */
static size_t records_worth_trying = SIZE_MAX;
static size_t bytes_worth_trying;

static bool tables_are_oversized(size_t records)
{
    size_t slack = records < FEW_RECORDS ? SMALL_SLACK_BYTES : SLACK_BYTES;

    return mw_pool_bytes_resident() > BYTES_PER_RECORD * records + slack;
}

/* Returns how many records it moved. */
static unsigned trim_region(struct mw_region *region)
{
    struct mw_shard *shard = mw_shard_lock(region, false);
    unsigned moved = 0;

    if (mw_region_wastes_memory(region)) {
        /* Queued events assume that their region has a table, and refitting may remove it. */
        mw_apply_queue(shard);
        mw_region_refit(region);
        moved = region->count;
    }
    mw_unlock(&shard->lock);
    return moved;
}

static void end_walk(size_t records)
{
    size_t bytes = mw_pool_bytes_resident();
    bool was_useless = bytes + bytes / 64 > bytes_at_start_of_walk;

    records_worth_trying = was_useless ? records - records / 32 : SIZE_MAX;
    bytes_worth_trying = bytes + bytes / 32;
}

static void continue_walk(size_t records)
{
    struct mw_index_walk walk = saved_walk;
    unsigned moved = 0;

    if (!walk.leaf)
        bytes_at_start_of_walk = mw_pool_bytes_resident();
    for (unsigned visits = 0;
         visits < MOST_VISITS && moved < MOST_MOVED_RECORDS && tables_are_oversized(records);
         visits++) {
        struct mw_region *region = mw_index_next(&walk);
        if (!region) {
            end_walk(records);
            break;
        }
        moved += trim_region(region);
    }
    saved_walk = walk;
}

void mw_trim_tables(void)
{
    if (!tables_are_oversized(0))
        return;

    size_t records = mw_shards_record_count();
    if (!tables_are_oversized(records) || !mw_try_lock(&trim_lock))
        return;
    if (records < records_worth_trying || mw_pool_bytes_resident() > bytes_worth_trying)
        continue_walk(records);
    mw_unlock(&trim_lock);
}
