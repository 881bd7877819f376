/*
 * The sections of a snapshot that are about runs.
 *
 *   RUNS  tag, measure, finished, started, microseconds, peak time, allocated, live, peak, unsure,
 *         holdings. `measure` is 0 except for Mwrap.measure. `holdings` counts the run's records in
 *         HELD, which follow those of the run before.
 *   HELD  place, ruby, kind, bytes at the peak, bytes now. The kind is 0 for blocks, 1 for mappings
 *         and 2 for objects.
 *   TAGS  tag, runs, peak, recent peak. These are of the runs that have ended.
 */
#pragma once

#include "snapshot/encoder.h"

void mw_add_run_sections(const struct mw_encoder *encoder);
