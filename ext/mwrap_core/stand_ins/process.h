/*
 * What the shared code asks about its process. The answers are variables, which are filled from the
 * core: these, and those of snapshot/anchor.h.
 */
#pragma once

#include "base/base.h"

struct mc_process {
    struct mw_range mwrap; /* mwrap.so, with its static data */
    struct mw_range heap;  /* by brk */
    bool uses_glibc;
    size_t heap_page_size;
};

extern struct mc_process mc_process;
