/*
 * How likely the next objects are to be watched. Ruby allocates more slowly while there is a hook
 * on new objects, so the chance is 1 only when the heap grows or is about to. Any chance gives
 * unbiased figures, as long as it is chosen before the objects are made. These need the GVL, and do
 * not allocate.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `least` is the chance while the heap is steady. */
void mw_chance_start(double least);

/* At the end of marking, and of sweeping. */
void mw_chance_saw_gc(void);
void mw_chance_saw_sweep(void);

void mw_chance_saw_page(void);
void mw_chance_saw_block(size_t size);

struct mw_chance {
    double value;
    bool is_growing; /* the value is then 1, unless objects/thinning.h has lowered it */
};

/* Call once for each toss. */
struct mw_chance mw_chance_next(void);
