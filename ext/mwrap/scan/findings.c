#include "scan/findings.h"

#include <string.h>

#include "base/memory.h"
#include "ledger/sites.h"
#include "snapshot/snapshot.h"
#include "space/address_space.h"

enum { PEEKS_PER_SITE = 3, PEEK_BYTES = 64 };

struct peek {
    uint64_t loss; /* the number of its site's record in LOST */
    uint64_t address;
    uint64_t size;
    char bytes[PEEK_BYTES];
};

static void add_up(struct mw_loss *by_site, const struct mw_blocks *blocks)
{
    for (uint32_t number = 1; number <= blocks->count; number++) {
        const struct mw_scanned_block *block = &blocks->all[number];
        struct mw_loss *loss = &by_site[block->site];

        if (block->mark == MW_LOST) {
            loss->direct_bytes += block->size;
            loss->direct_blocks++;
        } else if (block->mark == MW_LOST_INDIRECTLY) {
            loss->indirect_bytes += block->size;
            loss->indirect_blocks++;
        }
    }
}

static void add_peeks(struct mw_buffer *findings, const struct mw_loss *by_site,
                      const struct mw_blocks *blocks)
{
    uint8_t *taken = mw_memory_map(mw_sites_end());

    findings->failed |= !taken;
    for (uint32_t number = 1; taken && number <= blocks->count; number++) {
        const struct mw_scanned_block *block = &blocks->all[number];

        if (block->mark != MW_REACHED && taken[block->site] < PEEKS_PER_SITE) {
            struct peek peek = {by_site[block->site].record, block->start, block->size};
            size_t size = MW_MIN(peek.size, sizeof(peek.bytes));

            memcpy(peek.bytes, mw_view(block->start, size), size);
            mw_buffer_add(findings, &peek, sizeof(peek));
            taken[block->site]++;
        }
    }
}

void mw_findings_encode(struct mw_buffer *findings, const struct mw_blocks *blocks,
                        unsigned unsettled_threads, bool peeks)
{
    struct mw_losses losses = {mw_memory_map(mw_sites_end() * sizeof(struct mw_loss)),
                               unsettled_threads};
    struct mw_buffer snapshot = {0};

    if (losses.by_site) {
        add_up(losses.by_site, blocks);
        mw_snapshot_encode(&snapshot, "scan", &losses);
    }
    findings->failed = !losses.by_site || snapshot.failed;
    mw_buffer_add(findings, &(uint64_t){snapshot.length}, sizeof(uint64_t));
    mw_buffer_add(findings, snapshot.bytes, snapshot.length);
    if (peeks && losses.by_site)
        add_peeks(findings, losses.by_site, blocks);
}
