#include "read_ahead.h"

#include "../file/output.h"

/* A block with more links than this is read again. Such a graph is wide, and is read in order. */
enum { MOST_LINKS = 2 };
enum { FAR_BLOCKS = 256, JUMPS_ONE_IN = 32, BLOCKS_BETWEEN_NEWS = 1 << 16 };

#define NOT_KEPT UINT32_MAX

struct links {
    uint32_t to[MOST_LINKS]; /* 0 for none */
};

static struct links *all;
static struct links *current;

static void keep_link(uint32_t number)
{
    uint32_t *link = current->to;

    while (link < current->to + MOST_LINKS && *link && *link != number)
        link++;
    if (link < current->to + MOST_LINKS)
        *link = number;
    else
        current->to[0] = NOT_KEPT;
}

static void read_ahead(struct mw_marker *marker)
{
    all = mc_array(marker->blocks.count, sizeof(*all));
    marker->on_link = keep_link;
    for (uint32_t number = 1; number <= marker->blocks.count; number++) {
        current = &all[number];
        if (marker->blocks.all[number].mark == MW_UNMARKED)
            mw_mark_block(marker, number);
        else
            current->to[0] = NOT_KEPT;
        if (number % BLOCKS_BETWEEN_NEWS == 0)
            mc_progress("Reading the blocks", number, marker->blocks.count);
    }
    marker->on_link = NULL;
}

void mc_read_block(struct mw_marker *marker, uint32_t number)
{
    static uint32_t blocks_read;
    static uint32_t jumps;
    static uint32_t last;

    jumps += number - last + FAR_BLOCKS > 2 * FAR_BLOCKS;
    last = number;
    if (!all && jumps > marker->blocks.count / JUMPS_ONE_IN)
        read_ahead(marker);
    if (blocks_read++ % BLOCKS_BETWEEN_NEWS == 0)
        mc_progress("Following pointers", blocks_read, marker->blocks.count);
    if (!all || all[number].to[0] == NOT_KEPT) {
        mw_mark_block(marker, number);
        return;
    }
    for (size_t i = 0; i < MOST_LINKS && all[number].to[i]; i++) {
        __builtin_prefetch(&all[all[number].to[i]]);
        mw_mark_link(marker, all[number].to[i]);
    }
}
