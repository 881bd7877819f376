/* The serial number and size of each live block, by address. Serial numbers start at 1. It needs
 * the trace's lock. */
#pragma once

#include "base/address_map.h"

/* Replaces any entry for the same address. Returns false when there is no memory. */
bool mw_serials_put(struct mw_map_entry serial);
struct mw_map_entry mw_serials_take(uintptr_t address);

/*
 * Empties the table, and visits its entries, oldest first. `visit` may call mw_serials_put, and may
 * be NULL.
 */
void mw_serials_drain(void (*visit)(struct mw_map_entry serial));
