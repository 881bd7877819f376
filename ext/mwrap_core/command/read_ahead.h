/*
 * A long list in random order would cost a read of the file for each block. So once marking has
 * jumped about a good deal, the rest of the blocks are read in order, and their links are kept.
 */
#pragma once

#include "scan/marker.h"

/* For a marker's `read_block`. It also shows progress. */
void mc_read_block(struct mw_marker *marker, uint32_t number);
