#include "base/address_map.h"

#include "base/memory.h"

enum { FIRST_BITS = 10, SPARSE = 16 };

static size_t bytes_for(unsigned bits)
{
    return sizeof(struct mw_address_map) + (sizeof(struct mw_map_entry) << bits);
}

static size_t mask_of(const struct mw_address_map *map)
{
    return ((size_t)1 << map->bits) - 1;
}

static size_t home_of(const struct mw_address_map *map, uintptr_t address)
{
    return (address >> 3) * 0x9e3779b97f4a7c15U >> (64 - map->bits);
}

static struct mw_map_entry *slot_for(struct mw_address_map *map, uintptr_t address)
{
    size_t at = home_of(map, address);

    while (map->slots[at].address && map->slots[at].address != address)
        at = (at + 1) & mask_of(map);
    return &map->slots[at];
}

void mw_map_release(struct mw_address_map *map)
{
    if (map) {
        mw_memory_count(-(ptrdiff_t)bytes_for(map->bits));
        mw_memory_unmap(map, bytes_for(map->bits));
    }
}

static void replace(struct mw_address_map **map, struct mw_address_map *fresh)
{
    struct mw_address_map *old = *map;

    MW_IN_ORDER();
    *map = fresh;
    MW_IN_ORDER();
    mw_map_release(old);
}

void mw_map_clear(struct mw_address_map **map)
{
    replace(map, NULL);
}

const struct mw_map_entry *mw_map_next(const struct mw_address_map *map,
                                       const struct mw_map_entry *previous)
{
    if (!map)
        return NULL;
    for (size_t at = previous ? (size_t)(previous - map->slots) + 1 : 0; at <= mask_of(map); at++) {
        if (map->slots[at].address)
            return &map->slots[at];
    }
    return NULL;
}

static bool resize(struct mw_address_map **map, unsigned bits)
{
    struct mw_address_map *old = *map;
    struct mw_address_map *fresh = mw_memory_map(bytes_for(bits));
    if (!fresh)
        return false;

    mw_memory_count((ptrdiff_t)bytes_for(bits));
    *fresh = (struct mw_address_map){bits, old ? old->count : 0};
    for (const struct mw_map_entry *entry = NULL; (entry = mw_map_next(old, entry));)
        *slot_for(fresh, entry->address) = *entry;
    replace(map, fresh);
    return true;
}

bool mw_map_put(struct mw_address_map **map, struct mw_map_entry entry)
{
    bool is_full = !*map || 3 * (*map)->count > 2 * mask_of(*map);

    if (is_full && !resize(map, *map ? (*map)->bits + 1 : FIRST_BITS))
        return false;

    struct mw_map_entry *slot = slot_for(*map, entry.address);
    (*map)->count += !slot->address;
    *slot = entry;
    return true;
}

struct mw_map_entry *mw_map_find(struct mw_address_map *map, uintptr_t address)
{
    struct mw_map_entry *slot = map ? slot_for(map, address) : NULL;

    return slot && slot->address ? slot : NULL;
}

struct mw_map_entry mw_map_take(struct mw_address_map **map, uintptr_t address)
{
    struct mw_address_map *table = *map;
    struct mw_map_entry *slot = mw_map_find(table, address);
    if (!slot)
        return (struct mw_map_entry){0};

    struct mw_map_entry taken = *slot;
    size_t mask = mask_of(table);
    size_t hole = (size_t)(slot - table->slots);

    /* Entries that were displaced past the hole move back into it. */
    for (size_t at = (hole + 1) & mask; table->slots[at].address; at = (at + 1) & mask) {
        if (((at - home_of(table, table->slots[at].address)) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole].address = 0;
    if (--table->count < mask / SPARSE && table->bits > FIRST_BITS)
        resize(map, table->bits - 1);
    return taken;
}
