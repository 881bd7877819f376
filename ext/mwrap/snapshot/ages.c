#include "snapshot/ages.h"

#include "ledger/sampling.h"
#include "ledger/sites.h"
#include "ledger/tally.h"

enum { EXACT_AGES = 64, AGE_BITS = 3 };

/* Each site has a list of its cohorts. Both arrays hold a cohort's index plus one, or 0. */
struct census {
    struct mw_buffer *cohorts;
    struct mw_buffer next; /* by cohort */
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

static struct mw_cohort *cohort_for(struct census *census, uint32_t site, uint32_t age)
{
    struct mw_cohort *cohorts = (struct mw_cohort *)census->cohorts->bytes;
    uint32_t *next = (uint32_t *)census->next.bytes;
    uint32_t *first = &census->first[site];

    /* Neighbours tend to be of one age, so the one that is found moves to the front. */
    for (uint32_t *link = first; *link; link = &next[*link - 1]) {
        uint32_t found = *link;

        if (cohorts[found - 1].age == age) {
            *link = next[found - 1];
            next[found - 1] = *first;
            *first = found;
            return &cohorts[found - 1];
        }
    }

    mw_buffer_add(&census->next, first, sizeof(*first));
    mw_buffer_add(census->cohorts, &(struct mw_cohort){site, age}, sizeof(struct mw_cohort));
    census->cohorts->failed |= census->next.failed;
    if (census->cohorts->failed)
        return NULL;
    *first = (uint32_t)(census->cohorts->length / sizeof(struct mw_cohort));
    return (struct mw_cohort *)census->cohorts->bytes + *first - 1;
}

static void count_block(uint32_t site, struct mw_live_block block, void *argument)
{
    struct census *census = argument;

    if (census->breakdown)
        mw_breakdown_add_block(census->breakdown, block.address, block.size, site != MW_SITE_NONE);
    if (site == MW_SITE_NONE)
        return;

    struct mw_cohort *cohort =
        cohort_for(census, site, rounded_age(census->generation, block.generation));

    if (cohort) {
        struct mw_weight weight = mw_weigh(block.size);
        cohort->bytes += weight.bytes;
        cohort->weight += weight.blocks;
    }
}

void mw_census_take(struct mw_buffer *cohorts, uint32_t generation, struct mw_breakdown *breakdown)
{
    struct mw_buffer first = {0};
    struct census census = {.cohorts = cohorts, .generation = generation, .breakdown = breakdown};

    census.first = (uint32_t *)mw_buffer_reserve(&first, MW_MAX_SITES * sizeof(uint32_t));
    if (census.first)
        mw_tally_walk(generation, count_block, &census);
    cohorts->failed |= first.failed;
    mw_buffer_release(&census.next);
    mw_buffer_release(&first);
}
