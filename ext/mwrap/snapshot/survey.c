#include "snapshot/survey.h"

#include "ledger/balance.h"
#include "ledger/sites.h"

static void add_groups(const struct mw_survey *survey)
{
    const struct mw_age_group *groups = (const void *)survey->ages.groups.bytes;

    for (size_t i = 0; i < survey->ages.groups.length / sizeof(*groups); i++) {
        survey->holdings[groups[i].site].bytes += groups[i].bytes;
        survey->holdings[groups[i].site].absent_bytes += groups[i].absent_bytes;
        survey->holdings[groups[i].site].copied_bytes += groups[i].copied_bytes;
    }
}

static void add_mappings(const struct mw_survey *survey)
{
    const struct mw_site_mapping *mappings = (const void *)survey->breakdown.sites.bytes;

    for (size_t i = 0; i < survey->breakdown.sites.length / sizeof(*mappings); i++) {
        survey->holdings[mappings[i].site].bytes += mappings[i].resident;
        survey->holdings[mappings[i].site].absent_bytes += mappings[i].size - mappings[i].resident;
    }
    for (uint32_t site = MW_FIRST_SITE; site < survey->sites_end; site++) {
        if (mw_kind_of(site) == MW_MAPPINGS)
            mw_balance_set(site, survey->holdings[site].bytes);
    }
}

void mw_survey_take(struct mw_survey *survey, enum mw_survey_depth depth)
{
    bool has_breakdown = depth != MW_SURVEY_BLOCKS;

    if (has_breakdown)
        mw_breakdown_take(&survey->breakdown, depth == MW_SURVEY_MEASURED);
    mw_sum_by_age(&survey->ages, has_breakdown ? &survey->breakdown : NULL);
    survey->sites_end = mw_sites_end();
    survey->memory.failed = survey->ages.groups.failed;
    survey->holdings =
        (void *)mw_buffer_reserve(&survey->memory, survey->sites_end * sizeof(*survey->holdings));
    if (!survey->holdings)
        return;
    add_groups(survey);
    if (has_breakdown && !survey->breakdown.error)
        add_mappings(survey);
}

void mw_survey_release(struct mw_survey *survey)
{
    mw_breakdown_release(&survey->breakdown);
    mw_buffer_release(&survey->ages.groups);
    mw_buffer_release(&survey->memory);
}
