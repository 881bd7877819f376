/*
 * A snapshot's LOAD section, which has the estimates for `--by require`. A record is a node, bytes
 * of blocks, and bytes of objects. In the node's stack, line -1 marks the argument of a `require`,
 * and line 0 a file that is running. Node 0 has the tables that many files fill.
 */
#pragma once

#include "snapshot/encoder.h"

void mw_add_load_section(const struct mw_encoder *encoder);
