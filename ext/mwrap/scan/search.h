/* All that the copy does. */
#ifndef MW_SCAN_SEARCH_H
#define MW_SCAN_SEARCH_H

#include "scan/freeze.h"

struct mw_search {
    uintptr_t stack_floor; /* of the thread that asked */
    int result;            /* the descriptor to write the findings to */
    bool peeks;
};

/* Takes a struct mw_search. Returns 0 or an errno. */
int mw_search(const struct mw_freeze *freeze, void *argument);

#endif
