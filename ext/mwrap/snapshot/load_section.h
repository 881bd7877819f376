/* A snapshot's LOAD section. */
#pragma once

#include "snapshot/encoder.h"

void mw_add_load_section(const struct mw_encoder *encoder);
