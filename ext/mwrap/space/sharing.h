/*
 * Which resident pages are this process's alone, and which of those it once shared with the process
 * that forked it. Suspend the hooks.
 */
#pragma once

#include "base/buffer.h"
#include "space/space.h"

/* In bytes. */
struct mw_sharing_figures {
    uint64_t unshared;
    uint64_t copied; /* the part of `unshared` at addresses where the parent has a page too */
    uint64_t swapped;
};

struct mw_sharing {
    bool is_known;
    bool has_parent; /* the process that forked this one is still its parent */
    int page_map;
    int parents_page_map;
    struct mw_sharing_figures by_use[MW_USE_UNKNOWN + 1];
    struct mw_buffer copied; /* of struct mw_range, in order */
};

/* Between these two, add each piece of a measured walk. Afterwards, release `copied`. */
void mw_sharing_begin(struct mw_sharing *sharing, int page_map);
void mw_sharing_add(struct mw_sharing *sharing, const struct mw_piece *piece, uint64_t resident);
void mw_sharing_end(struct mw_sharing *sharing);

/* The bytes of a block or object that lie on copied pages, if it is no younger than the fork. */
uint64_t mw_sharing_copied(const struct mw_sharing *sharing, uintptr_t address, size_t size,
                           uint32_t generation);
