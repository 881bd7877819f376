/* What each site holds now, of every kind of memory. Use it with the hooks suspended. */
#pragma once

#include "snapshot/ages.h"

struct mw_holding {
    uint64_t bytes;        /* of blocks or objects, or the resident part of mappings */
    uint64_t absent_bytes; /* asked for and not resident. Only a block's are part of `bytes`. */
    uint64_t copied_bytes; /* of blocks or objects: see mw_sharing_copied */
};

struct mw_survey {
    struct mw_breakdown breakdown;
    struct mw_ages ages;
    uint32_t sites_end;          /* no figure is of a later site */
    struct mw_holding *holdings; /* by site; NULL if there was no memory */
    struct mw_buffer memory;
};

enum mw_survey_depth {
    MW_SURVEY_BLOCKS,  /* no objects, mappings or breakdown */
    MW_SURVEY_QUICKLY, /* see mw_breakdown_take */
    MW_SURVEY_MEASURED,
};

/* Fills a zeroed survey. The mappings that it finds count towards the peak from then on. */
void mw_survey_take(struct mw_survey *survey, enum mw_survey_depth depth);
void mw_survey_release(struct mw_survey *survey);
