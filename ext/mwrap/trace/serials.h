/* The serial number and size of each live block, by address. It needs the trace's lock. */
#pragma once

#include "base/base.h"

struct mw_serial {
    uintptr_t address;
    uint64_t number; /* from 1; 0 for none */
    size_t size;
};

/* Replaces any entry for the same address. Returns false when there is no memory. */
bool mw_serials_put(struct mw_serial serial);
struct mw_serial mw_serials_take(uintptr_t address);

/*
 * Empties the table, and visits its entries, oldest first. `visit` may call mw_serials_put, and may
 * be NULL.
 */
void mw_serials_drain(void (*visit)(struct mw_serial serial));
