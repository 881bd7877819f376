#include "ledger/loads.h"

#include "base/address_map.h"
#include "base/lock.h"
#include "ledger/ledger.h"

static struct mw_lock lock;
static struct mw_address_map *blocks;

void mw_load_add_block(uintptr_t address, size_t size, uint32_t load, uint64_t bytes)
{
    if (!mw_ledger_watch(address, size))
        return;
    mw_lock(&lock);
    mw_map_put(&blocks, (struct mw_map_entry){address, load, bytes});
    mw_unlock(&lock);
}

void mw_load_release_block(uintptr_t address)
{
    mw_lock(&lock);
    mw_map_take(&blocks, address);
    mw_unlock(&lock);
}

void mw_loads_forget(void)
{
    mw_lock(&lock);

    struct mw_address_map *old = blocks;

    blocks = NULL;
    mw_map_release(old);
    mw_unlock(&lock);
}

void mw_loads_each_block(void (*visit)(uint32_t load, uint64_t bytes, void *argument),
                         void *argument)
{
    mw_lock(&lock);
    for (size_t i = 0; blocks && i < 1UL << blocks->bits; i++) {
        if (blocks->slots[i].address)
            visit((uint32_t)blocks->slots[i].number, blocks->slots[i].size, argument);
    }
    mw_unlock(&lock);
}
