#include "scan/findings.h"

#include <string.h>

#include "ledger/memory.h"
#include "ledger/sites.h"
#include "output/snapshot.h"

static void add_up(struct mw_loss *by_site, const struct mw_blocks *blocks)
{
    for (uint32_t number = 1; number <= blocks->count; number++) {
        const struct mw_scanned_block *block = &blocks->all[number];
        struct mw_loss *loss = &by_site[block->site];

        if (block->mark == MW_LOST) {
            loss->direct_bytes += block->size;
            loss->direct_blocks++;
        } else if (block->mark == MW_HANGS_ON_LOST) {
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

        if (block->mark != MW_REACHED && taken[block->site] < MW_PEEKS_PER_SITE) {
            struct mw_peek peek = {by_site[block->site].record, block->start, block->size};

            memcpy(peek.bytes, (const void *)block->start, MW_MIN(peek.size, sizeof(peek.bytes)));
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
