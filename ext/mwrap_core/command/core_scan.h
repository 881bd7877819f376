#pragma once

#include "base/buffer.h"

/* Once the ledger is filled. Fills an empty buffer as scan/findings.h describes. */
void mc_scan(struct mw_buffer *result, unsigned unsettled_threads, bool peeks);
