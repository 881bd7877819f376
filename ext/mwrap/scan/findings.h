/*
 * What a scan found: the length of a snapshot as 64 native bits, that snapshot with its LOST
 * section, and then any peeks. Contents stay outside the snapshot, which users may save.
 */
#ifndef MW_SCAN_FINDINGS_H
#define MW_SCAN_FINDINGS_H

#include "output/buffer.h"
#include "scan/blocks.h"

enum { MW_PEEKS_PER_SITE = 3, MW_PEEK_BYTES = 64 };

struct mw_peek {
    uint64_t loss; /* the number of its site's record in LOST */
    uint64_t address;
    uint64_t size;
    char bytes[MW_PEEK_BYTES];
};

void mw_findings_encode(struct mw_buffer *findings, const struct mw_blocks *blocks,
                        unsigned unsettled_threads, bool peeks);

#endif
