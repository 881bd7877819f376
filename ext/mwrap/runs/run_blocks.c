#include "runs/run_blocks.h"

#include "runs/measure.h"

struct mw_run_sample mw_run_sample_draw(size_t size, uint32_t site, const void *caller)
{
    struct mw_run_sample sample = {0, site, mw_scope_recall(mw_vm_context()).lane};

    /* Neither a quiet block nor one that sampling passed over has a real site. */
    if (site != MW_SITE_NONE && site < MW_MAX_SITES && mw_run_stamp(sample.lane) &&
        !mw_is_ruby_itself(site))
        sample.bytes = mw_run_count_block(sample.lane, mw_weigh(size).bytes);
    if (sample.bytes && mw_depths.ruby != MW_MAX_STACK)
        sample.site = mw_locate_with_stack(caller);
    return sample;
}

void mw_run_sample_add(struct mw_run_sample sample, void *block, size_t size)
{
    if (!sample.bytes)
        return;
    mw_run_add_block(sample.lane, (uintptr_t)block, size, sample.site, sample.bytes);
    mw_measure_saw_growth(sample.lane);
}

MW_NOINLINE void mw_run_sample_block(void *block, size_t size, uint32_t site, const void *caller)
{
    mw_run_sample_add(mw_run_sample_draw(size, site, caller), block, size);
}
