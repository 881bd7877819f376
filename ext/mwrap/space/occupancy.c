/* How much of the resident pages the live blocks take. */
#include "ledger/sampling.h"
#include "space/breakdown.h"

/* The first run that ends above the address. Blocks come region by region, so it is often the last.
 */
static size_t run_from(struct mw_breakdown *breakdown, const struct mw_run *runs, size_t count,
                       uintptr_t address)
{
    size_t low = breakdown->last_run;

    if (low < count && runs[low].start <= address && address < runs[low].end)
        return low;
    for (low = 0; low < count;) {
        size_t middle = low + (count - low) / 2;

        if (runs[middle].end > address)
            count = middle;
        else
            low = middle + 1;
    }
    return breakdown->last_run = low;
}

static size_t overlap(const struct mw_run *run, uintptr_t start, uintptr_t end)
{
    start = MW_MAX(start, run->start);
    end = MW_MIN(end, run->end);
    return start < end ? end - start : 0;
}

void mw_breakdown_add_block(struct mw_breakdown *breakdown, uintptr_t address, size_t size,
                            bool is_tracked)
{
    const struct mw_run *runs = (const struct mw_run *)breakdown->runs.bytes;
    size_t count = breakdown->runs.length / sizeof(*runs);
    uintptr_t end = address + mw_rounded_size(breakdown->allocator, size);
    uint64_t live = 0;
    uint64_t rounding = 0;

    for (size_t i = run_from(breakdown, runs, count, address); i < count && runs[i].start < end;
         i++) {
        live += overlap(&runs[i], address, address + size);
        rounding += overlap(&runs[i], address + size, end);
        if (runs[i].use == MW_USE_UNKNOWN) {
            size_t found = MW_MIN(overlap(&runs[i], address, end), breakdown->by_use[runs[i].use]);

            breakdown->by_use[MW_USE_UNKNOWN] -= found;
            breakdown->by_use[MW_USE_ALLOCATOR] += found;
        }
    }
    if (mw_sample_interval && size) {
        double weight = (double)mw_weigh(size).bytes / (double)size;

        live = (uint64_t)((double)live * weight);
        rounding = (uint64_t)((double)rounding * weight);
    }
    breakdown->live += live;
    breakdown->quiet += is_tracked ? 0 : live;
    breakdown->rounding += rounding;
}
