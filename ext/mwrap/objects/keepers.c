#include "objects/keepers.h"

#include "locate/load_samples.h"
#include "locate/locate.h"
#include "runs/measure.h"
#include "vm/slots.h"

static void charge_runs(struct mw_object *sample)
{
    unsigned lane = mw_scope_recall(mw_vm_context()).lane;

    sample->stamp = mw_run_stamp(lane);
    if (!sample->stamp)
        return;
    sample->run_bytes = mw_run_add_object(lane, sample->site, sample->size, sample->weight,
                                          mw_heap_count(MW_OBJECTS_MADE));
    mw_measure_saw_growth(lane);
}

void mw_keep_for_site(struct mw_object *sample, const void *caller)
{
    struct mw_origin origin = mw_locate_object(sample->address, caller);

    if (origin.site == MW_SITE_NONE)
        return;
    sample->site = origin.site;
    sample->generation = origin.generation;
    charge_runs(sample);
    mw_object_add(*sample);
}

void mw_keep_for_load(struct mw_object *sample, const void *caller)
{
    (void)caller;
    sample->load = mw_current_load(0, (uint64_t)mw_object_bytes(sample));
    if (sample->load && !mw_scope_ask(mw_vm_context()).quiet)
        mw_object_add(*sample);
}
