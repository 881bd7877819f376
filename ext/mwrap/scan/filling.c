#include "scan/filling.h"

#include "base/address_map.h"
#include "base/buffer.h"
#include "base/procfs.h"
#include "ledger/sites.h"
#include "ledger/tally.h"
#include "space/rss_pages.h"
#include "vm/gc.h"

static struct mw_address_map *unfilled; /* `number` is the bytes that were written */

static void add_length(struct mw_range range, void *bytes)
{
    *(uint64_t *)bytes += range.end - range.start;
}

uint64_t mw_written_bytes(int page_map, uintptr_t start, size_t size)
{
    uint64_t bytes = 0;

    if (size < MW_LEAST_ABSENT_BLOCK)
        return size;
    mw_each_written_range(page_map, (struct mw_range){start, start + size}, add_length, &bytes);
    return bytes;
}

/* The pages are looked up after the walk, which holds a lock that malloc needs. */
static void note_block(uint32_t site, struct mw_live_block block, void *large)
{
    if (site != MW_SITE_NONE && block.size >= MW_LEAST_ABSENT_BLOCK &&
        !(block.size >> MW_VAST_BITS))
        mw_buffer_add(large, &block, sizeof(block));
}

void mw_filling_start(void)
{
    struct mw_buffer large = {0};

    mw_tally_walk(mw_gc_count(), note_block, &large);
    mw_map_clear(&unfilled);

    const struct mw_live_block *blocks = (const struct mw_live_block *)large.bytes;
    int page_map = mw_proc_open("/proc/self/pagemap");

    for (size_t i = 0; i < large.length / sizeof(*blocks); i++) {
        uint64_t written = mw_written_bytes(page_map, blocks[i].address, blocks[i].size);

        if (written < blocks[i].size)
            mw_map_put(&unfilled,
                       (struct mw_map_entry){blocks[i].address, written, blocks[i].size});
    }
    mw_buffer_release(&large);
    mw_proc_close(page_map);
}

uint64_t mw_filled_bytes(int page_map, const struct mw_scanned_block *block)
{
    const struct mw_map_entry *before = block->size >= MW_LEAST_ABSENT_BLOCK && !block->is_new
                                            ? mw_map_find(unfilled, block->start)
                                            : NULL;

    if (!before || before->size != block->size)
        return 0;

    uint64_t written = mw_written_bytes(page_map, block->start, block->size);

    return written - MW_MIN(written, before->number);
}
