#include "locate/load_samples.h"

#include "ledger/loads.h"
#include "ledger/sites.h"
#include "vm/vm.h"

enum { BYTES_BETWEEN_SAMPLES = 8192, SLOWER_IN_A_LOAD = 64 };

/* Threads share it. An update that one of them loses only moves a sample. */
static _Atomic int64_t until_sample;

/* Returns what the block stands for, or 0. */
static uint64_t draw(uint64_t bytes)
{
    int64_t left = MW_LOAD(until_sample);
    uint64_t weight = mw_count_down(&left, bytes, BYTES_BETWEEN_SAMPLES);

    if (bytes < BYTES_BETWEEN_SAMPLES)
        MW_STORE(until_sample, left);
    return weight;
}

uint32_t mw_current_load(void)
{
    const struct mw_context *context = mw_vm_context();
    enum mw_vm_access access = context ? mw_vm_begin_access(context) : MW_VM_NO_ACCESS;
    uint32_t load = access == MW_VM_FULL_ACCESS ? mw_loading_now(context) : 0;

    if (access != MW_VM_NO_ACCESS)
        mw_vm_end_access(context);
    return load;
}

struct mw_load_sample mw_load_sample_draw(size_t size, uint32_t site)
{
    /* Neither a quiet block nor one that sampling passed over has a real site. */
    uint64_t bytes = site != MW_SITE_NONE && site < MW_MAX_SITES ? draw(mw_weigh(size).bytes) : 0;
    uint32_t load = bytes ? mw_current_load() : 0;
    int64_t patience =
        MW_LOAD(mw_loading_patience) - (int64_t)(load ? bytes / SLOWER_IN_A_LOAD : bytes);

    if (bytes)
        MW_STORE(mw_loading_patience, (int32_t)MW_MAX(patience, 0));
    return (struct mw_load_sample){load, bytes};
}

void mw_load_sample_add(struct mw_load_sample sample, void *block, size_t size)
{
    if (sample.load)
        mw_load_add_block((uintptr_t)block, size, sample.load, sample.bytes);
}

MW_NOINLINE void mw_load_sample_block(void *block, size_t size, uint32_t site)
{
    mw_load_sample_add(mw_load_sample_draw(size, site), block, size);
}
