#include "objects/thinning.h"

#include "vm/loading.h"
#include "vm/scope.h"
#include "vm/slots.h"

/* These are counts of objects. */
enum {
    WATCHED_WHOLE = 30000, /* at the start of a growth */
    MOST_GROWN = 500000,
    USUAL_FOR_ONE_TOSS = 16000, /* that a won segment stands for */
    MOST_FOR_ONE_TOSS = 160000,
    LENGTH_MEMORY = 1000000,
    LONG_C_CALL = 256,
};

static struct {
    size_t grown;  /* made while the heap grew, less those made while it was steady */
    double length; /* of the segment that a recent object was in, on average */
    size_t since_asking;
    bool awaits_safe_point;
} state;

void mw_thinning_restart(void)
{
    state.grown = 0;
}

/* What each file costs is wanted in detail. */
static bool is_loading(void)
{
    return MW_LOAD(mw_loading_patience) > 0;
}

void mw_thinning_count(size_t objects, bool is_growing)
{
    double share = MW_MIN((double)objects / LENGTH_MEMORY, 1);

    state.length += share * ((double)objects - state.length);
    state.since_asking = state.awaits_safe_point ? state.since_asking + objects : 0;
    /* A run has a peak of its own, which a few tosses would decide. */
    if (mw_scopes_are_open())
        mw_thinning_restart();
    else if (!is_growing)
        state.grown -= MW_MIN(objects, state.grown);
    else if (!is_loading())
        state.grown = MW_MIN(state.grown + objects, MOST_GROWN);
}

void mw_thinning_saw_safe_point(void)
{
    state.awaits_safe_point = false;
}

/* The most objects that can be made before the next toss. */
static size_t free_slots(void)
{
    size_t used = mw_heap_count(MW_OBJECTS_MADE) - mw_heap_count(MW_OBJECTS_FREED);
    size_t slots = mw_heap_count(MW_SLOTS);

    return slots - MW_MIN(used, slots);
}

double mw_thinning_chance(void)
{
    /* In a long C call, a lost toss would hold until the next new page, through any number of GCs.
     */
    if (state.grown <= WATCHED_WHOLE || state.since_asking > LONG_C_CALL || is_loading())
        return 1;
    state.awaits_safe_point = true;

    double for_age = MW_MAX(WATCHED_WHOLE / (double)state.grown, MW_THINNEST);
    double for_length =
        MW_MAX(state.length / USUAL_FOR_ONE_TOSS, (double)free_slots() / MOST_FOR_ONE_TOSS);

    return MW_MIN(MW_MAX(for_age, for_length), 1);
}
