/* The walks of tally.h over every live block. */
#include <string.h>

#include "base/memory.h"
#include "ledger/huge.h"
#include "ledger/index.h"
#include "ledger/sites.h"
#include "ledger/tally.h"

enum { GCS_IN_A_WALK = 65536 };

struct visit {
    mw_block_visitor *visit;
    void *argument;
    /*
     * A generation ahead of now, since the GC may run during the walk and no record may be younger.
     */
    uint32_t later;
    bool has_seen_huge;
};

static void visit_block(const struct visit *visit, uintptr_t address, mw_record record, size_t size)
{
    struct mw_live_block block = {
        .size = size,
        .generation = visit->later - mw_record_age(record, visit->later),
        .is_placeholder = mw_record_site(record) == MW_SITE_NONE &&
                          mw_record_generation(record) == MW_PLACEHOLDER_GENERATION,
        .address = address,
    };

    visit->visit(mw_record_site(record), block, visit->argument);
}

static void visit_records(const struct visit *visit, struct mw_table table, uintptr_t start,
                          size_t big_size)
{
    for (const struct mw_bucket *bucket = table.buckets; table.size-- > 0; bucket++) {
        for (unsigned slot = 0; slot < MW_BUCKET_SLOTS; slot++) {
            mw_record record = bucket->records[slot];
            size_t size = mw_record_size(record) == MW_SIZE_BIG ? big_size : mw_record_size(record);

            if (bucket->keys[slot] && (size < MW_HUGE_BLOCK || !visit->has_seen_huge))
                visit_block(visit, start + bucket->keys[slot] - 1, record, size);
        }
    }
}

static void visit_huge_blocks(struct visit *visit)
{
    struct mw_buffer list = {0};

    mw_list_huge_blocks(&list);
    visit->has_seen_huge = !list.failed;

    const struct mw_placed_block *all = (const struct mw_placed_block *)list.bytes;

    for (size_t i = 0; !list.failed && i < list.length / sizeof(*all); i++)
        visit_block(visit, all[i].address, all[i].block.record, all[i].block.size);
    mw_buffer_release(&list);
}

/*
 * Each table is copied under the lock and visited outside it, because copying is several times
 * quicker and the program waits for the lock.
 */
static void visit_regions(const struct visit *visit)
{
    enum { COPY_SIZE = 256 * 1024 };
    struct mw_bucket *copy = mw_memory_map(COPY_SIZE);
    struct mw_index_walk walk = {0};

    for (struct mw_region *region; (region = mw_index_next(&walk));) {
        struct mw_shard *shard = mw_shard_lock(region, false);
        mw_apply_queue(shard);

        struct mw_table table = mw_region_table(region);
        size_t big_size = region->big_size;
        bool is_copied = copy && table.size && table.size * sizeof(*copy) <= COPY_SIZE;

        if (is_copied) {
            table.buckets = memcpy(copy, table.buckets, table.size * sizeof(*copy));
            mw_unlock(&shard->lock);
        }
        visit_records(visit, table, mw_index_start_of(&walk, region), big_size);
        if (!is_copied)
            mw_unlock(&shard->lock);
    }
    if (copy)
        mw_memory_unmap(copy, COPY_SIZE);
}

void mw_tally_walk(uint32_t generation_now, mw_block_visitor *visitor, void *argument)
{
    visit_regions(&(struct visit){visitor, argument, generation_now + GCS_IN_A_WALK});
}

void mw_tally_walk_huge_first(uint32_t generation_now, mw_block_visitor *visitor, void *argument)
{
    struct visit visit = {visitor, argument, generation_now + GCS_IN_A_WALK};

    visit_huge_blocks(&visit);
    visit_regions(&visit);
}

struct collection {
    uint32_t place;
    struct mw_live_block *blocks;
    size_t room;
    size_t count;
};

static void collect(uint32_t site, struct mw_live_block block, void *argument)
{
    struct collection *collection = argument;

    if (site != MW_SITE_NONE && mw_place_of(site) == collection->place &&
        collection->count++ < collection->room)
        collection->blocks[collection->count - 1] = block;
}

size_t mw_tally_live_blocks(uint32_t site, uint32_t generation_now, struct mw_live_block *blocks,
                            size_t room)
{
    struct collection collection = {site, blocks, room, 0};

    mw_tally_walk(generation_now, collect, &collection);
    return collection.count;
}
