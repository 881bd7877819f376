#include "ledger/loads.h"

#include "base/address_map.h"
#include "base/lock.h"
#include "ledger/ledger.h"
#include "ledger/state.h"

enum { LEAST_TABLE_BYTES = 32 << 10 };

static struct mw_lock lock;
struct mw_address_map *mw_load_blocks;

/* A Ruby table is two blocks, and both new ones are made before the old are freed. */
static uintptr_t newest[2];
static unsigned newest_count;

void mw_load_add_block(uintptr_t address, size_t size, uint32_t load, uint64_t bytes)
{
    /* share_successor needs a table's free before further samples come. */
    enum mw_watcher why = bytes >= LEAST_TABLE_BYTES ? MW_WATCH_SAMPLE : MW_WATCH_QUEUED_SAMPLE;

    if (!mw_ledger_watch(address, size, why))
        return;
    mw_lock(&lock);
    mw_map_put(&mw_load_blocks, (struct mw_map_entry){address, load, bytes});
    newest[newest_count++ % MW_COUNT(newest)] = address;
    mw_unlock(&lock);
}

/*
 * A table doubles by making a new block and freeing the old. If another file made the old one, many
 * files fill the table, as they do that of symbols, and the last of them is not to blame.
 */
static void share_successor(struct mw_map_entry old)
{
    for (unsigned age = 1; age <= MW_COUNT(newest); age++) {
        uintptr_t address = newest[(newest_count - age) % MW_COUNT(newest)];
        struct mw_map_entry *next = address ? mw_map_find(mw_load_blocks, address) : NULL;

        if (address == old.address)
            return;
        if (next && next->size == 2 * old.size && next->number != old.number)
            next->number = MW_SHARED_LOAD;
    }
}

void mw_load_release_block(uintptr_t address)
{
    mw_lock(&lock);

    struct mw_map_entry old = mw_map_take(&mw_load_blocks, address);

    if (old.size >= LEAST_TABLE_BYTES)
        share_successor(old);
    mw_unlock(&lock);
}

void mw_loads_forget(void)
{
    mw_lock(&lock);
    mw_map_clear(&mw_load_blocks);
    mw_unlock(&lock);
}

void mw_loads_each_block(void (*visit)(uint32_t load, uint64_t bytes, void *argument),
                         void *argument)
{
    mw_lock(&lock);
    for (const struct mw_map_entry *block = NULL; (block = mw_map_next(mw_load_blocks, block));)
        visit((uint32_t)block->number, block->size, argument);
    mw_unlock(&lock);
}
