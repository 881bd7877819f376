/*
 * Marks the blocks that the roots reach, and then sorts the rest into directly and indirectly lost.
 * Every word that could be a pointer counts as one. It reads through space/address_space.h alone.
 */
#pragma once

#include "scan/blocks.h"
#include "scan/pending.h"

struct mw_marker {
    struct mw_blocks blocks;
    struct mw_pending pending;
    /* The lost block whose pointers are being followed, or 0 while marking from the roots. */
    uint32_t lost_root;
    int page_map; /* /proc/self/pagemap, or -1 */
    bool reads_integers;
    /* The reader of cores puts its own in place of mw_mark_block, and may then set `on_link`. */
    void (*read_block)(struct mw_marker *marker, uint32_t number);
    void (*on_link)(uint32_t number); /* if it is set, it gets each block instead of a mark */
};

/*
 * Why the ledger will not do, or NULL. The marker needs every block: one that it does not know may
 * hold the only pointer to one that it does.
 */
const char *mw_marker_refusal(bool may_miss);

/* False when there is no memory. */
bool mw_marker_init(struct mw_marker *marker);

/* Marks a block as one that is pointed to, and all that a block points to. */
void mw_mark_link(struct mw_marker *marker, uint32_t number);
void mw_mark_block(struct mw_marker *marker, uint32_t number);

void mw_mark_word(struct mw_marker *marker, uintptr_t word);
void mw_mark_words(struct mw_marker *marker, uintptr_t start, uintptr_t end);

/*
 * For a String's or an Array's slot, and the buffer that it owns, if any. Their unused parts are
 * full of stale words, so in them only the address of a block's start counts as a pointer.
 */
void mw_mark_contents(struct mw_marker *marker, struct mw_range slot, struct mw_range buffer);

/* Call after the roots are marked. Gives every block its final mark. */
void mw_marker_finish(struct mw_marker *marker);
