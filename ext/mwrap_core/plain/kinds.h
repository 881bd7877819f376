/*
 * With no ledger, lost blocks are told apart by their size and by what their first word points to.
 * Each such kind becomes a site. Its place is an address in a library, or else a name with one of
 * these for its line. lib/mwrap/analysis/leaks/kinds.rb reads them.
 */
#pragma once

#include "scan/blocks.h"

enum mc_target { MC_NO_POINTER, MC_BLOCK, MC_RUBY_OBJECT, MC_CXX_TYPE };
enum { MC_MAX_KINDS = 50000 };

/* Takes blocks that have their final marks. Further kinds go to MW_SITE_OVERFLOW. */
void mc_give_kinds(struct mw_blocks *blocks);
