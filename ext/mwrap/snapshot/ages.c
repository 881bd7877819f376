#include "snapshot/ages.h"

#include "ledger/sampling.h"
#include "ledger/sites.h"
#include "ledger/tally.h"

enum { EXACT_AGES = 64, AGE_BITS = 3 };

/* Each site has a list of its groups. Both arrays hold a group's index plus one, or 0. */
struct sums {
    struct mw_buffer *groups;
    struct mw_buffer next; /* by group */
    uint32_t *first;       /* by site */
    uint32_t generation;
    struct mw_breakdown *breakdown;
};

static uint32_t rounded_age(uint32_t now, uint32_t born)
{
    uint32_t age = (int32_t)(now - born) > 0 ? now - born : 0;
    int dropped_bits = age < EXACT_AGES ? 0 : 32 - __builtin_clz(age) - AGE_BITS;

    return age >> dropped_bits << dropped_bits;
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

static void count_block(uint32_t site, struct mw_live_block block, void *argument)
{
    struct sums *sums = argument;

    /* A placeholder is no sample, and weighing it as one would multiply it by thousands. */
    if (sums->breakdown && !block.is_placeholder)
        mw_breakdown_add_block(sums->breakdown, block.address, block.size, site != MW_SITE_NONE);
    if (site == MW_SITE_NONE)
        return;

    struct mw_age_group *group =
        group_for(sums, site, rounded_age(sums->generation, block.generation));

    if (group) {
        struct mw_weight weight = mw_weigh(block.size);
        group->bytes += weight.bytes;
        group->weight += weight.blocks;
    }
}

void mw_sum_by_age(struct mw_buffer *groups, uint32_t generation, struct mw_breakdown *breakdown)
{
    struct mw_buffer first = {0};
    struct sums sums = {.groups = groups, .generation = generation, .breakdown = breakdown};

    sums.first = (uint32_t *)mw_buffer_reserve(&first, MW_MAX_SITES * sizeof(uint32_t));
    if (sums.first)
        mw_tally_walk(generation, count_block, &sums);
    groups->failed |= first.failed;
    mw_buffer_release(&sums.next);
    mw_buffer_release(&first);
}
