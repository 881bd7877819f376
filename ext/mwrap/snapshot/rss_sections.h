/* The sections of a snapshot that say where the RSS is. */
#pragma once

#include "snapshot/encoder.h"

/* After SITE, whose numbers they use. */
void mw_add_rss_sections(const struct mw_encoder *encoder);
