/*
 * Follows the sampled objects through Ruby's GC, without keeping them alive and with no hook on
 * frees. These need the GVL.
 */
#pragma once

/* Outside the GC. Stopping drops every sample. */
void mw_survival_start(void);
void mw_survival_stop(void);

/* At the end of marking. */
void mw_survival_drop_unmarked(void);
