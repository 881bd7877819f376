#include "locate/load_samples.h"

#include "ledger/loads.h"
#include "ledger/sites.h"
#include "vm/vm.h"

enum { SLOWER_IN_A_LOAD = 64 };

/* Threads share it. An update that one of them loses only moves a sample. */
static _Atomic int64_t until_sample;

/* Returns what the block stands for, or 0. */
static uint64_t draw(uint64_t bytes)
{
    int64_t left = MW_LOAD(until_sample);
    uint64_t weight = mw_count_down(&left, bytes, MW_LOAD_GAP);

    if (bytes < MW_LOAD_GAP)
        MW_STORE(until_sample, left);
    return weight;
}

/* Only the fiber that was loading can show that the load is over. */
static void spend_patience(const struct mw_context *context, uint32_t load, uint64_t block_bytes,
                           uint64_t object_bytes)
{
    static _Atomic(const struct mw_context *) loader;
    int64_t patience = MW_LOAD(mw_loading_patience);

    if (load)
        MW_STORE(loader, context);

    bool may_go_on = load || (MW_LOAD(loader) && MW_LOAD(loader) != context);
    uint64_t bytes = may_go_on ? block_bytes / SLOWER_IN_A_LOAD : block_bytes + object_bytes;

    /* Without the test, threads that make large blocks would all write one cache line. */
    if (patience > 0)
        MW_STORE(mw_loading_patience, (int32_t)MW_MAX(patience - (int64_t)bytes, 0));
}

uint32_t mw_current_load(uint64_t block_bytes, uint64_t object_bytes)
{
    const struct mw_context *context = mw_vm_context();
    enum mw_vm_access access = context ? mw_vm_begin_access(context) : MW_VM_NO_ACCESS;
    uint32_t load = 0;

    if (access == MW_VM_FULL_ACCESS && !mw_may_be_loading() && mw_loading_is_starting(context))
        MW_STORE(mw_loading_patience, MW_LOADING_PATIENCE);
    if (access == MW_VM_FULL_ACCESS && mw_may_be_loading())
        load = mw_loading_now(context);
    if (access != MW_VM_NO_ACCESS)
        mw_vm_end_access(context);
    /* The GC's mark stack grows with the heap, and says nothing of what the program is doing. */
    if (access != MW_VM_COLLECTING)
        spend_patience(context, load, block_bytes, object_bytes);
    return load;
}

struct mw_load_sample mw_load_sample_draw(size_t size, uint32_t site)
{
    /* Neither a quiet block nor one that sampling passed over has a real site. */
    uint64_t bytes = site != MW_SITE_NONE && site < MW_MAX_SITES ? draw(mw_weigh(size).bytes) : 0;

    return (struct mw_load_sample){bytes ? mw_current_load(bytes, 0) : 0, bytes};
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
