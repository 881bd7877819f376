#include "snapshot/ages.h"

#include "ledger/objects.h"
#include "ledger/sampling.h"
#include "ledger/sites.h"
#include "ledger/tally.h"
#include "objects/sampler.h"
#include "space/rss_pages.h"
#include "vm/gc.h"

enum { EXACT_AGES = 64, AGE_BITS = 3 };

/* Each site has a list of its groups. Both arrays hold a group's index plus one, or 0. */
struct sums {
    struct mw_buffer *groups;
    struct mw_buffer next; /* by group */
    uint32_t *first;       /* by site */
    uint32_t generation;
    uint32_t settled_age;
    struct mw_breakdown *breakdown;
};

static uint32_t rounded_age(const struct sums *sums, uint32_t born)
{
    uint32_t age = (int32_t)(sums->generation - born) > 0 ? sums->generation - born : 0;
    int dropped_bits = age < EXACT_AGES ? 0 : 32 - __builtin_clz(age) - AGE_BITS;
    uint32_t rounded = age >> dropped_bits << dropped_bits;

    return age >= sums->settled_age ? MW_MAX(rounded, sums->settled_age) : rounded;
}

static struct mw_age_group *group_for(struct sums *sums, uint32_t site, uint32_t age)
{
    struct mw_age_group *groups = (struct mw_age_group *)sums->groups->bytes;
    uint32_t *next = (uint32_t *)sums->next.bytes;
    uint32_t *first = &sums->first[site];

    /*
     * Neighbouring blocks tend to have the same age, so the group that is found moves to the front.
     */
    for (uint32_t *link = first; *link; link = &next[*link - 1]) {
        uint32_t found = *link;

        if (groups[found - 1].age == age) {
            *link = next[found - 1];
            next[found - 1] = *first;
            *first = found;
            return &groups[found - 1];
        }
    }

    mw_buffer_add(&sums->next, first, sizeof(*first));
    mw_buffer_add(sums->groups, &(struct mw_age_group){site, age}, sizeof(struct mw_age_group));
    sums->groups->failed |= sums->next.failed;
    if (sums->groups->failed)
        return NULL;
    *first = (uint32_t)(sums->groups->length / sizeof(struct mw_age_group));
    return (struct mw_age_group *)sums->groups->bytes + *first - 1;
}

static uint64_t copied_part(const struct sums *sums, struct mw_live_block block, uint64_t weight)
{
    if (!sums->breakdown || !sums->breakdown->sharing.has_parent || !block.size)
        return 0;

    uint64_t copied =
        mw_sharing_copied(&sums->breakdown->sharing, block.address, block.size, block.generation);

    return (uint64_t)((double)copied / (double)block.size * (double)weight);
}

static void count_block(uint32_t site, struct mw_live_block block, void *argument)
{
    struct sums *sums = argument;
    struct mw_breakdown *breakdown = sums->breakdown;
    uint64_t resident = 0;

    /* A placeholder is no sample, and weighing it as one would multiply it by thousands. */
    if (breakdown && !block.is_placeholder)
        resident =
            mw_breakdown_add_block(breakdown, block.address, block.size, site != MW_SITE_NONE);
    if (site == MW_SITE_NONE)
        return;

    struct mw_age_group *group = group_for(sums, site, rounded_age(sums, block.generation));
    struct mw_weight weight = mw_weigh(block.size);

    if (!group)
        return;
    group->bytes += weight.bytes;
    group->weight += weight.blocks;
    group->copied_bytes += copied_part(sums, block, weight.bytes);
    if (breakdown && !breakdown->error && block.size >= MW_LEAST_ABSENT_BLOCK)
        group->absent_bytes += weight.bytes - MW_MIN(resident, weight.bytes);
}

static void count_object(struct mw_object object, void *argument)
{
    struct sums *sums = argument;
    struct mw_age_group *group = group_for(sums, object.site, rounded_age(sums, object.generation));
    double bytes = (double)mw_object_bytes(&object);

    if (!group)
        return;
    if (!object.segment || object.segment != group->run_segment)
        group->run_bytes = 0;
    group->bytes += (uint64_t)bytes;
    group->objects += object.weight;
    group->copied_bytes += copied_part(
        sums, (struct mw_live_block){object.size, object.generation, .address = object.address},
        (uint64_t)bytes);
    group->variance += bytes * (bytes - object.size + 2 * group->run_bytes);
    group->run_bytes += bytes;
    group->run_segment = object.segment;
}

void mw_sum_by_age(struct mw_ages *ages, struct mw_breakdown *breakdown)
{
    struct mw_buffer first = {0};
    uint32_t last_major = mw_last_major_gc;
    struct sums sums = {
        .groups = &ages->groups, .generation = mw_gc_count(), .breakdown = breakdown};

    ages->last_major = last_major;
    ages->settled_age = sums.settled_age = last_major ? sums.generation - last_major + 1 : 0;
    sums.first = (uint32_t *)mw_buffer_reserve(&first, MW_MAX_SITES * sizeof(uint32_t));
    if (sums.first)
        mw_tally_walk_huge_first(sums.generation, count_block, &sums);
    if (sums.first && breakdown && mw_sampler_interval())
        mw_objects_walk(count_object, &sums);
    ages->groups.failed |= first.failed;
    mw_buffer_release(&sums.next);
    mw_buffer_release(&first);
}
