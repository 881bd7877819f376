/*
 * A hash table from an address to a number and a size, in private memory. NULL is an empty one. The
 * caller holds a lock. May be used inside malloc.
 */
#pragma once

#include "base/base.h"

struct mw_map_entry {
    uintptr_t address; /* 0 for none. Its last three bits are not hashed. */
    uint64_t number;
    size_t size;
};

/* One pointer replaces the whole table, so a fork finds the old one or the new. */
struct mw_address_map {
    unsigned bits;
    size_t count;
    struct mw_map_entry slots[];
};

/* Replaces any entry for the same address. Returns false when there is no memory. */
bool mw_map_put(struct mw_address_map **map, struct mw_map_entry entry);

/* NULL if there is none. It stays in place until the next change. */
struct mw_map_entry *mw_map_find(struct mw_address_map *map, uintptr_t address);

/* All zero if there is none. */
struct mw_map_entry mw_map_take(struct mw_address_map **map, uintptr_t address);

/* The entry after `previous`, or after NULL the first, in no order. NULL past the last. */
const struct mw_map_entry *mw_map_next(const struct mw_address_map *map,
                                       const struct mw_map_entry *previous);

void mw_map_release(struct mw_address_map *map);

/* Releases it, and leaves an empty one in its place. */
void mw_map_clear(struct mw_address_map **map);
