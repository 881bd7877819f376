/* The work of the scan's copy. */
#pragma once

#include "copy/freeze.h"

struct mw_search {
    uintptr_t stack_floor; /* the lowest stack address in use by the thread that started the scan */
    int result;            /* the descriptor to write the findings to */
    bool peeks;
};

/* Takes a struct mw_search. Returns 0 or an errno. */
int mw_search(const struct mw_freeze *freeze, void *argument);
