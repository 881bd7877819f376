/*
 * The result of a scan: the length of a snapshot as 64 native bits, that snapshot with its LOST
 * section, and then any peeks. Blocks' contents stay outside the snapshot, because users may save
 * that.
 */
#pragma once

#include "base/buffer.h"
#include "scan/blocks.h"

/* Fills an empty buffer from blocks that have their final marks; check its `failed` flag. */
void mw_findings_encode(struct mw_buffer *findings, const struct mw_blocks *blocks,
                        unsigned unsettled_threads, bool peeks);
