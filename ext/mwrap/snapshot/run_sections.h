/* The sections RUNS, HELD and TAGS. */
#pragma once

#include "snapshot/encoder.h"

void mw_add_run_sections(const struct mw_encoder *encoder);
