/* Recognises Ruby's hash tables among blocks. Call these inside mw_despite_faults. */
#pragma once

#include "base/base.h"

/* NULL unless the block is one, with a kind of key that Ruby defines. */
const struct st_table *mw_as_st_table(struct mw_range block);

/* The entries that have been filled, if `parent` is a table and `block` has its entries. */
bool mw_st_filled_entries(struct mw_range parent, struct mw_range *block);

/* Whether a word of those entries is the key or the value of one that has not been deleted. */
bool mw_st_word_is_live(uintptr_t entries, uintptr_t word_address);
