/* The payloads of a snapshot's sections of text that say where the RSS is. They need no GVL. */
#ifndef MW_OUTPUT_RESIDENCY_H
#define MW_OUTPUT_RESIDENCY_H

#include "space/breakdown.h"
#include "vm/objects_survey.h"

/* `objects` may be NULL here. */
void mw_residency_add_parts(struct mw_buffer *out, const struct mw_breakdown *breakdown,
                            const struct mw_objects *objects);
void mw_residency_add_files(struct mw_buffer *out, const struct mw_breakdown *breakdown);
void mw_residency_add_code(struct mw_buffer *out, const struct mw_objects *objects);

#endif
