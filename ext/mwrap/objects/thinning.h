/*
 * A heap that has run out of room brings a toss with each new page. A long growth of that kind can
 * be measured from a part of its pages. These need the GVL, and do not allocate.
 */
#pragma once

#include <stddef.h>

/* The next objects count as the start of a growth, which is watched whole. */
void mw_thinning_restart(void);

/* Call from the postponed job. */
void mw_thinning_saw_safe_point(void);

/*
 * Call at each toss of a growth, with the objects made since the last one. Returns the least chance
 * that will do.
 */
double mw_thinning_chance(size_t objects);
