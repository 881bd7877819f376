/*
 * A long growth can be measured from a part of it, as long as no single toss decides much. This
 * says how small that part may be. These need the GVL, and do not allocate.
 */
#pragma once

#include "base/base.h"

#define MW_THINNEST (1.0 / 8)

/* The next objects count as the start of a growth, which is watched whole. */
void mw_thinning_restart(void);

/* Call at each toss, with the objects made since the last one. */
void mw_thinning_count(size_t objects, bool is_growing);

/* Call at each safe point that the job reaches. After a thinned toss, it must be queued. */
void mw_thinning_saw_safe_point(void);

/* The least chance that will do for the next segment, from MW_THINNEST to 1. */
double mw_thinning_chance(void);
