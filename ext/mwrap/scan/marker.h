/*
 * Marks the blocks that the roots reach, and then sorts the rest into directly and indirectly lost.
 * Every word that could be a pointer counts as one.
 */
#pragma once

#include "scan/blocks.h"

struct mw_marker {
    struct mw_blocks blocks;
    uint32_t *pending;
    size_t pending_count;
    /* The lost block whose pointers are being followed, or 0 while marking from the roots. */
    uint32_t lost_root;
    int page_map; /* /proc/self/pagemap, or -1 */
    bool reads_integers;
};

/* False when there is no memory. */
bool mw_marker_init(struct mw_marker *marker);

void mw_mark_word(struct mw_marker *marker, uintptr_t word);
void mw_mark_words(struct mw_marker *marker, uintptr_t start, uintptr_t end);

/*
 * For a String's or an Array's slot, and the buffer that it owns, if any. Their unused parts are
 * full of stale words, so in them only the address of a block's start counts as a pointer.
 */
void mw_mark_contents(struct mw_marker *marker, struct mw_range slot, struct mw_range buffer);

/* Call after the roots are marked. Gives every block its final mark. */
void mw_marker_finish(struct mw_marker *marker);
