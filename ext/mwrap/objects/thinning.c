#include "objects/thinning.h"

#include "vm/loading.h"
#include "vm/scope.h"
#include "vm/slots.h"
#include "vm/vm.h"

/* These are counts of objects. */
enum {
    WATCHED_WHOLE = 100000, /* at the start of a growth */
    MOST_ROOM = 64000,      /* which a won segment may have to stand for */
    LONG_C_CALL = 256,
};

enum { MOST_THINNING = 8 };

static size_t grown;
static size_t since_safe_point;
static bool awaits_safe_point;

void mw_thinning_restart(void)
{
    grown = 0;
}

void mw_thinning_saw_safe_point(void)
{
    awaits_safe_point = false;
}

double mw_thinning_chance(size_t objects)
{
    /* A run or a load has figures of its own, which a few tosses would decide. */
    grown = mw_scopes_are_open() || MW_LOAD(mw_loading_patience) > 0 ? 0 : grown + objects;
    since_safe_point = awaits_safe_point ? since_safe_point + objects : 0;
    /* In a long C call, a lost toss would hold through every GC until the next new page. */
    if (grown <= WATCHED_WHOLE || since_safe_point > LONG_C_CALL)
        return 1;

    double for_age = MW_MAX(WATCHED_WHOLE / (double)grown, 1.0 / MOST_THINNING);
    double for_room = (double)mw_heap_room() / MOST_ROOM;

    if (for_room >= 1)
        return 1;
    awaits_safe_point = true;
    mw_vm_queue_toss();
    return MW_MAX(for_age, for_room);
}
