/* The memory that a core holds. It is read in small pieces, and never mapped or kept whole. */
#pragma once

#include "core_file.h"
#include "space/address_space.h"

/* Reads the whole core once, to find the pages that hold data. Call it before the rest. */
void mc_find_filled_pages(void);
bool mc_page_is_filled(const struct mc_segment *segment, uintptr_t address);

/* Whether all of the range was dumped and is still there. */
bool mc_has(uintptr_t address, size_t size);

/* Returns the same. What is not there is read as zeros. */
bool mc_read(uintptr_t address, void *bytes, size_t size);

/* 0 if it is not there. It calls mw_view, so it is quick near its last use. */
static inline uintptr_t mc_word(uintptr_t address)
{
    return address % sizeof(uintptr_t) ? 0
                                       : *(const uintptr_t *)mw_view(address, sizeof(uintptr_t));
}

/*
 * Visits each aligned address that may be a variable with an initial value, from high to low, until
 * the visitor returns true.
 */
bool mc_each_static_word(bool (*visit)(uintptr_t address, uintptr_t word));
