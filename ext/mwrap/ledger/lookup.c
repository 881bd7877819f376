#include "ledger/lookup.h"

#include <string.h>

#include "base/memory.h"

enum { FIRST_BITS = 10 };

static size_t bytes_of(struct mw_lookup_table table)
{
    return table.slots ? (table.mask + 1) * sizeof(*table.slots) : 0;
}

void mw_lookup_add(struct mw_lookup *lookup, uint32_t number, uint64_t hash)
{
    struct mw_lookup_table table = mw_lookup_table(lookup);
    size_t at = hash & table.mask;

    MW_ASSERT(number != 0 && number <= MW_LOOKUP_MOST && number < table.mask);
    while (MW_LOAD(table.slots[at]))
        at = (at + 1) & table.mask;
    MW_PUBLISH(table.slots[at], mw_lookup_tag(hash) | number);
}

bool mw_lookup_reserve(struct mw_lookup *lookup, uint32_t number,
                       uint64_t (*hash_of)(const void *owner, uint32_t number), const void *owner)
{
    struct mw_lookup_table old = mw_lookup_table(lookup);

    if (number <= old.mask / 4 * 3)
        return true;

    unsigned bits = old.slots ? (unsigned)__builtin_ctzl(old.mask + 1) + 1 : FIRST_BITS;
    size_t size = sizeof(*old.slots) << bits;
    void *slots = mw_memory_map(size);
    struct mw_lookup fresh = {(uintptr_t)slots + bits};

    if (!slots)
        return false;
    /* A page that is read before it is written would fault twice. */
    memset(slots, 0, size);
    /* A fork can leave an item that is not in the table. The later one with its key must win. */
    for (uint32_t known = number - 1; known > 0; known--)
        mw_lookup_add(&fresh, known, hash_of(owner, known));
    MW_PUBLISH(lookup->table, MW_LOAD(fresh.table));
    /* A search may still be in the old table, so it stays mapped, and reads as empty. */
    mw_memory_empty((void *)old.slots, bytes_of(old));
    mw_memory_count((ptrdiff_t)(size - bytes_of(old)));
    return true;
}
