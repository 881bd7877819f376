/* File names, each stored once and for good. May be used inside malloc. */
#ifndef MW_LEDGER_NAMES_H
#define MW_LEDGER_NAMES_H

#include "ledger/intern.h"

enum {
    MW_MAX_NAMES = 100000,
    MW_MAX_NAME_LENGTH = 8192, /* a longer name is cut to this */
    MW_MAX_NAME_BYTES = 16 * 1024 * 1024,
};

struct mw_name {
    struct mw_intern_node node;
    uint32_t length;
    char bytes[]; /* with a NUL after them */
};

const struct mw_name *mw_name_find(const char *bytes, size_t length);

/* NULL past the limits, or when there is no memory. */
const struct mw_name *mw_name_intern(const char *bytes, size_t length);

#endif
