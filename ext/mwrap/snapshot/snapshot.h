/* Encodes the ledger as docs/snapshot-format.md describes. */
#pragma once

#include "base/buffer.h"
#include "vm/heap_usage.h"

#define MW_SNAPSHOT_MAGIC "mwrap snapshot 1\n"

/* What a scan found of one site's blocks. */
struct mw_loss {
    uint64_t direct_bytes;
    uint64_t direct_blocks;
    uint64_t indirect_bytes;
    uint64_t indirect_blocks;
    uint64_t record; /* its number in LOST, once it is encoded */
};

struct mw_losses {
    struct mw_loss *by_site;
    unsigned unsettled_threads;
};

/*
 * Fills an empty buffer; check its `failed` flag. Suspend the hooks. It needs no GVL, and other
 * threads run on, so a site's counters and its live blocks are read a moment apart. `losses` is
 * NULL except in a scan's copy of the process.
 */
void mw_snapshot_encode(struct mw_buffer *buffer, const char *occasion,
                        const struct mw_losses *losses);

/* The same, with what the caller has measured of Ruby's heap, or NULL. */
void mw_snapshot_encode_measured(struct mw_buffer *buffer, const char *occasion,
                                 const struct mw_heap_usage *heap);
