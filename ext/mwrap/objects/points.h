/* Systematic sampling, of segments and of objects. Draw once before the first use. */
#pragma once

#include "ledger/sampling.h"

/* A series with one point at a random place in each unit of length. */
struct mw_points {
    double until_next;
    double rest_of_unit; /* after the next point */
};

static inline void mw_points_draw(struct mw_points *points)
{
    double place = mw_draw_uniform();

    points->until_next += points->rest_of_unit + place;
    points->rest_of_unit = 1 - place;
}

/* The mean result is `length`, whatever the lengths are and in whatever order they come. */
MW_INLINE unsigned mw_points_in(struct mw_points *points, double length)
{
    unsigned count = 0;

    for (points->until_next -= length; points->until_next <= 0; count++)
        mw_points_draw(points);
    return count;
}

/* How many objects one stands for that takes up `share` of the gap, or 0 if it is no sample. */
MW_INLINE double mw_points_weight(struct mw_points *points, double share)
{
    if (share >= 1)
        return 1;

    unsigned count = mw_points_in(points, share);

    return MW_UNLIKELY(count) ? count / share : 0;
}
