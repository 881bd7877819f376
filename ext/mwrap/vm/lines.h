/*
 * The fast path: from a fiber's frames to the site of its line, through a cache keyed on the pc.
 * May be called inside malloc. Frames of `<internal:` code yield to their caller.
 */
#ifndef MW_VM_LINES_H
#define MW_VM_LINES_H

#include <string.h>

#include "ledger/bucket.h"
#include "ledger/sites.h"
#include "vm/layout.h"

enum { MW_LINE_SETS = 8192, MW_LINE_WAYS = 2, MW_LINE_INTERNAL = (1 << MW_SITE_BITS) - 1 };

/*
 * Ractors share the cache, so the pc and its site are one word. The iseq beside them rejects a pc
 * that a JIT left over from an earlier frame, without following a pointer.
 */
struct mw_line_entry {
    _Atomic uint64_t pc_and_site;
    _Atomic(const struct mw_iseq *) iseq;
};

MW_SHARED struct mw_line_entry mw_line_cache[MW_LINE_SETS][MW_LINE_WAYS];

MW_INLINE struct mw_line_entry *mw_line_set(const uintptr_t *pc)
{
    return mw_line_cache[(uintptr_t)pc / sizeof(*pc) % MW_LINE_SETS];
}

MW_INLINE uint64_t mw_line_tag(const uintptr_t *pc)
{
    return (uint64_t)((uintptr_t)pc / sizeof(*pc)) << MW_SITE_BITS;
}

/* A site, MW_LINE_INTERNAL, or MW_SITE_NONE for a miss. */
MW_INLINE uint32_t mw_line_lookup(const struct mw_frame *frame)
{
    const struct mw_line_entry *set = mw_line_set(frame->pc);

    for (unsigned way = 0; way < MW_LINE_WAYS; way++) {
        uint64_t site = MW_LOAD(set[way].pc_and_site) ^ mw_line_tag(frame->pc);
        if (MW_LIKELY(site <= MW_LINE_INTERNAL && MW_LOAD(set[way].iseq) == frame->iseq))
            return (uint32_t)site;
    }
    return MW_SITE_NONE;
}

/* MW_SITE_NONE on a miss. It needs no GVL. */
MW_INLINE uint32_t mw_line_cached(const struct mw_context *context)
{
    for (const struct mw_frame *frame = context->frame; frame < mw_frames_end(context); frame++) {
        if (frame->iseq && frame->pc) {
            uint32_t site = mw_line_lookup(frame);
            if (MW_LIKELY(site != MW_LINE_INTERNAL))
                return site;
        }
    }
    return MW_SITE_NONE;
}

/* Fills the cache as it goes, so objects must stand still. MW_SITE_NONE if there is no line. */
uint32_t mw_line_resolve(const struct mw_context *context);

void mw_lines_init(void);

static inline bool mw_path_is_internal(const char *path, size_t length)
{
    static const char prefix[] = "<internal:";
    return length >= sizeof(prefix) - 1 && memcmp(path, prefix, sizeof(prefix) - 1) == 0;
}

#endif
