/*
 * Tosses for whether the next objects are watched. Ruby allocates more slowly while there is a hook
 * on new objects, so the chance is 1 only when the heap grows or is about to. Any chance gives
 * unbiased figures, as long as it is chosen before the objects are made. These need the GVL, and do
 * not allocate.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The objects from one toss to the next. */
struct mw_segment {
    double weight;  /* 0 if it lost the toss */
    double rate;    /* samples for each byte of slots */
    uint8_t number; /* for this and the next, see struct mw_object */
    bool is_rough;
};

/* Each `interval` is that of the option `objects`. */
void mw_chance_start(size_t interval);

/* At the end of marking, and of sweeping. */
void mw_chance_saw_gc(void);
void mw_chance_saw_sweep(void);

void mw_chance_saw_page(void);
void mw_chance_saw_block(size_t size);

struct mw_segment mw_chance_toss(size_t interval);

/* A segment that is watched without a toss, and the bytes between its samples. For any thread. */
struct mw_segment mw_chance_certain(size_t interval);
size_t mw_chance_least_gap(size_t interval);
