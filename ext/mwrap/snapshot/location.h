/*
 * Converts a site to its name, and back. It takes the loader's lock, so it is not for use inside
 * malloc.
 */
#pragma once

#include "base/text.h"
#include "ledger/sites.h"

enum {
    MW_MAX_SYMBOL_LENGTH = 1024,
    /* Enough for a line of output with any location, wholly escaped. */
    MW_MAX_LINE = 4 * (MW_MAX_NAME_LENGTH + MW_MAX_SYMBOL_LENGTH) + 256,
};

static const char *const mw_reserved_names[MW_FIRST_SITE] = {
    [MW_SITE_DROPPED] = "(dropped: the ledger had no memory for these blocks)",
    [MW_SITE_OVERFLOW] = "(other locations: the ledger had no room to tell them apart)",
};

/* `path:line`, or `object(symbol+0x9c) [0x7f…]` as backtrace_symbols(3) has it. */
void mw_location_add(struct mw_text *text, uint32_t site);

/* The site that a name stands for, if it ever allocated, or MW_SITE_NONE. Suspend the hooks. */
uint32_t mw_location_find(const char *name, size_t length);
