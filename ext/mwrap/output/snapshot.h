/* Encodes the ledger as docs/snapshot-format.md describes. */
#ifndef MW_OUTPUT_SNAPSHOT_H
#define MW_OUTPUT_SNAPSHOT_H

#include "output/buffer.h"

/*
 * Fills an empty buffer, which says if it failed. Suspend the hooks. It needs no GVL, and other
 * threads run on, so a site's counters and its live blocks are read a moment apart.
 */
void mw_snapshot_encode(struct mw_buffer *buffer, const char *occasion);

#endif
