#include "runs/run_mappings.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/mappings.h"
#include "space/page_map.h"

enum { SHARE_OF_TIME = 20 };

struct mw_run_mappings mw_run_mappings;

static struct mw_lock lock;
static uint64_t measure_again_at;

static struct mw_run_mapping *lock_mappings(void)
{
    mw_lock(&lock);
    if (mw_run_mappings.epoch != mw_fork_current_epoch()) {
        mw_run_mappings.epoch = mw_fork_current_epoch();
        mw_run_mappings.all = (struct mw_buffer){0};
        mw_run_mappings.count = 0;
    }
    mw_run_mappings.all.length = mw_run_mappings.count * sizeof(struct mw_run_mapping);
    return (struct mw_run_mapping *)mw_run_mappings.all.bytes;
}

void mw_run_mapping_add(uintptr_t start, size_t size, uint32_t site, mw_stamp stamp)
{
    struct mw_run_mapping *mappings = lock_mappings();
    struct mw_run_mapping *last =
        mw_run_mappings.count ? &mappings[mw_run_mappings.count - 1] : NULL;
    bool is_alike = last && last->site == site && last->stamp == stamp;

    if (is_alike && start <= last->end && start + size >= last->start) {
        last->start = MW_MIN(last->start, start);
        last->end = MW_MAX(last->end, start + size);
    } else if (mw_run_mappings.count < MW_MAX_RUN_MAPPINGS) {
        mw_run_mappings.all.failed = false;
        mw_buffer_add(&mw_run_mappings.all,
                      &(struct mw_run_mapping){start, start + size, site, stamp}, sizeof(*last));
        mw_run_mappings.count = mw_run_mappings.all.length / sizeof(*last);
    }
    mw_unlock(&lock);
}

uint64_t mw_resident_for_site(uintptr_t start, uintptr_t end, uint32_t site)
{
    uint64_t resident = 0;

    while (start < end) {
        struct mw_mapping part = mw_mapping_at(start);
        size_t size = MW_MIN(part.end, end) - start;

        if (part.owner == site && mw_count_resident(start, &size))
            resident += size;
        start = part.end;
    }
    return resident;
}

/* Returns false if its runs have ended. */
static bool set_counted(struct mw_run_mapping *mapping, uint64_t bytes)
{
    int64_t change = (int64_t)(bytes - mapping->counted);

    mapping->counted = bytes;
    return mw_runs_change_mapping(mapping->stamp, mapping->site, change);
}

static void measure(struct mw_run_mapping *mappings, unsigned lane)
{
    size_t kept = 0;

    for (size_t i = 0; i < mw_run_mappings.count; i++) {
        struct mw_run_mapping *one = &mappings[i];
        bool is_open = set_counted(one, one->counted);

        if (is_open && (!lane || (one->stamp & MW_MAX_LANES) == lane))
            set_counted(one, mw_resident_for_site(one->start, one->end, one->site));
        if (is_open)
            mappings[kept++] = *one;
    }
    mw_run_mappings.count = kept;
}

void mw_run_mappings_measure(unsigned lane)
{
    if (!MW_LOAD(mw_run_mappings.count))
        return;
    measure(lock_mappings(), lane);
    mw_unlock(&lock);
}

/* Takes what is being unmapped out of one mapping. Returns false if nothing of it is left. */
static bool cut(struct mw_run_mapping *one, uintptr_t start, uintptr_t end)
{
    if (start >= one->end || end <= one->start)
        return true;

    uint64_t going =
        mw_resident_for_site(MW_MAX(start, one->start), MW_MIN(end, one->end), one->site);

    set_counted(one, MW_MAX(one->counted, going));
    if (start <= one->start && end >= one->end)
        going = one->counted;
    else if (start <= one->start)
        one->start = end;
    else if (end >= one->end)
        one->end = start;
    set_counted(one, one->counted - going);
    return start > one->start || end < one->end;
}

mw_stamp mw_run_mappings_unmap(uintptr_t start, size_t size)
{
    if (!MW_LOAD(mw_run_mappings.count))
        return 0;

    struct mw_run_mapping *mappings = lock_mappings();
    uint64_t began = mw_microseconds();
    size_t kept = 0;
    mw_stamp stamp = 0;

    if (began >= measure_again_at) {
        measure(mappings, 0);
        measure_again_at = began + (mw_microseconds() - began) * SHARE_OF_TIME;
    }
    for (size_t i = 0; i < mw_run_mappings.count; i++) {
        if (start >= mappings[i].start && start < mappings[i].end)
            stamp = mappings[i].stamp;
        if (cut(&mappings[i], start, start + size))
            mappings[kept++] = mappings[i];
    }
    mw_run_mappings.count = kept;
    mw_unlock(&lock);
    return stamp;
}
