#include "ledger/region.h"

#include "ledger/pool.h"

_Static_assert(sizeof(struct mw_bucket) == MW_LINE_SIZE, "a bucket is one cache line");

enum { MOST_GROWTH = 4 };

/* Three quarters full: 14.2 bytes for each record. */
static unsigned capacity_of(unsigned buckets)
{
    return (9 * buckets + 3) / 2;
}

static unsigned buckets_for(unsigned records)
{
    return mw_pool_round(MW_MIN((2 * records + 5) / 9, MW_POOL_MAX_LINES));
}

static struct mw_bucket *next_bucket(struct mw_table table, struct mw_bucket *bucket)
{
    return bucket + 1 == table.buckets + table.size ? table.buckets : bucket + 1;
}

struct mw_slot mw_region_find(const struct mw_region *region, uint16_t key)
{
    struct mw_table table = mw_region_table(region);
    struct mw_bucket *bucket = table.size ? mw_home_bucket(table, key) : NULL;

    for (unsigned left = table.size; left > 0; left--) {
        mw_slots found = mw_bucket_match(bucket, key);
        if (found)
            return (struct mw_slot){bucket, mw_first_slot(found)};
        if (!bucket->overflowed)
            break;
        bucket = next_bucket(table, bucket);
    }
    return (struct mw_slot){0};
}

uint16_t mw_region_big_key(const struct mw_region *region)
{
    struct mw_table table = mw_region_table(region);

    for (unsigned i = 0; i < table.size; i++) {
        struct mw_bucket *bucket = &table.buckets[i];
        for (unsigned slot = 0; slot < MW_BUCKET_SLOTS; slot++) {
            if (bucket->keys[slot] && mw_record_size(bucket->records[slot]) == MW_SIZE_BIG)
                return bucket->keys[slot];
        }
    }
    return 0;
}

void mw_region_watch(struct mw_region *region, struct mw_slot slot, enum mw_watcher why)
{
    mw_record *record = &slot.bucket->records[slot.index];

    region->watched += !(*record & MW_RECORD_WATCHED);
    if (why != MW_WATCH_QUEUED_SAMPLE)
        region->watch_filter |= mw_watch_bit(slot.bucket->keys[slot.index]);
    MW_IN_ORDER();
    *record |= why == MW_WATCH_CODE ? MW_RECORD_CODE : MW_RECORD_SAMPLE;
}

void mw_region_unwatch(struct mw_region *region)
{
    MW_ASSERT(region->watched > 0);
    if (--region->watched == 0)
        region->watch_filter = 0;
}

/* The table must have a free slot. */
MW_INLINE void put(struct mw_table table, uint16_t key, mw_record record)
{
    struct mw_bucket *bucket = mw_home_bucket(table, key);
    mw_slots free_slots;

    while (!(free_slots = mw_bucket_match(bucket, 0))) {
        bucket->overflowed++;
        bucket = next_bucket(table, bucket);
    }
    mw_bucket_fill(bucket, mw_first_slot(free_slots), key, record);
}

/*
 * While a new table is filled, the top bits of each `overflowed` count the bucket's records. A
 * search of the keys would have to wait for the key that was just stored.
 */
enum { FILLED_SHIFT = 29 };

MW_INLINE void append(struct mw_table table, uint16_t key, mw_record record)
{
    struct mw_bucket *bucket = mw_home_bucket(table, key);
    unsigned slot;

    while ((slot = bucket->overflowed >> FILLED_SHIFT) == MW_BUCKET_SLOTS) {
        bucket->overflowed++;
        bucket = next_bucket(table, bucket);
    }
    bucket->overflowed += 1U << FILLED_SHIFT;
    bucket->keys[slot] = key;
    bucket->records[slot] = record;
}

/* The slots in use are listed first, since a branch on each slot cannot be predicted. */
static void copy_records(struct mw_table from, struct mw_table to)
{
    enum { BATCH = 16, STRIDE = 8 };

    for (unsigned first = 0; first < from.size; first += BATCH) {
        const struct mw_bucket *batch = &from.buckets[first];
        uint8_t used[BATCH * MW_BUCKET_SLOTS] = {0};
        unsigned count = 0;

        for (unsigned i = 0; i < MW_MIN(BATCH, from.size - first); i++) {
#pragma GCC unroll 6
            for (unsigned slot = 0; slot < MW_BUCKET_SLOTS; slot++) {
                used[count] = (uint8_t)(i * STRIDE + slot);
                count += batch[i].keys[slot] != 0;
            }
        }
        for (unsigned i = 0; i < count; i++) {
            const struct mw_bucket *bucket = &batch[used[i] / STRIDE];

            append(to, bucket->keys[used[i] % STRIDE], bucket->records[used[i] % STRIDE]);
        }
    }
    for (unsigned i = 0; i < to.size; i++)
        to.buckets[i].overflowed &= (1U << FILLED_SHIFT) - 1;
}

static bool resize(struct mw_region *region, unsigned size)
{
    struct mw_table old = mw_region_table(region);
    struct mw_table new = {NULL, size};

    if (size > 0) {
        new.buckets = mw_pool_take(size);
        if (!new.buckets)
            return false;
        copy_records(old, new);
    }
    region->capacity = 0;
    MW_IN_ORDER();
    MW_STORE(region->table, (uint64_t) new.buckets << 16 | size);
    MW_IN_ORDER();
    region->capacity = size ? (uint16_t)capacity_of(size) : 0;
    if (old.buckets)
        mw_pool_give_back(old.buckets, old.size);
    return true;
}

/* How many blocks the region will hold when it is full of ones like those it has. */
static unsigned expected_count(const struct mw_region *region)
{
    enum { SAMPLED_BUCKETS = 8 };
    struct mw_table table = mw_region_table(region);
    size_t blocks = 0;
    size_t bytes = 1;

    for (unsigned i = 0; i < MW_MIN(table.size, SAMPLED_BUCKETS); i++) {
        for (unsigned slot = 0; slot < MW_BUCKET_SLOTS; slot++) {
            if (table.buckets[i].keys[slot]) {
                size_t size = mw_record_size(table.buckets[i].records[slot]);
                bytes += MW_MAX(mw_round_up(size + 8, 16), 32); /* as glibc lays it out */
                blocks++;
            }
        }
    }
    return (unsigned)((MW_REGION_SIZE * blocks + bytes - 1) / bytes);
}

/* Growing straight to the expected final size saves both rehashing and unused slots. */
static bool grow(struct mw_region *region)
{
    unsigned count = region->count;
    unsigned aim = MW_MIN(expected_count(region), MOST_GROWTH * count);
    unsigned size = buckets_for(MW_MAX(aim, count + count / 8 + 1));

    return size > mw_region_table(region).size && resize(region, size);
}

bool mw_region_insert(struct mw_region *region, uint16_t key, mw_record record)
{
    MW_ASSERT(!mw_region_find(region, key).bucket);
    if (region->count >= region->capacity && !grow(region) &&
        region->count >= mw_region_table(region).size * MW_BUCKET_SLOTS)
        return false;
    region->count++;
    MW_IN_ORDER();
    put(mw_region_table(region), key, record);
    return true;
}

mw_record mw_region_remove(struct mw_region *region, struct mw_slot slot)
{
    struct mw_table table = mw_region_table(region);
    struct mw_bucket *passed = mw_home_bucket(table, slot.bucket->keys[slot.index]);

    MW_ASSERT(region->count > 0);
    slot.bucket->keys[slot.index] = 0;
    MW_IN_ORDER();
    for (; passed != slot.bucket; passed = next_bucket(table, passed))
        passed->overflowed--;
    region->count--;
    return slot.bucket->records[slot.index];
}

static unsigned buckets_needed(const struct mw_region *region)
{
    return region->count ? buckets_for(region->count) : 0;
}

bool mw_region_wastes_memory(const struct mw_region *region)
{
    struct mw_table table = mw_region_table(region);

    return 5 * buckets_needed(region) < 4 * table.size ||
           (table.size && mw_pool_should_move(table.buckets, table.size));
}

void mw_region_refit(struct mw_region *region)
{
    resize(region, buckets_needed(region));
}
