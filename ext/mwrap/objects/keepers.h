/* Charges a sampled object and adds it to the ledger. With the GVL, and the hooks suspended. */
#pragma once

#include "ledger/objects.h"

/* The sample has its address, weight, size, segment and type. A quiet one is not kept. */
typedef void mw_sample_keeper(struct mw_object *sample, const void *caller);

/* To its site, and to the runs that are open. */
mw_sample_keeper mw_keep_for_site;

/* To the file that is loading, if there is one. */
mw_sample_keeper mw_keep_for_load;
