/*
 * The fast path: from a fiber's frames to the site of its line, through a cache keyed on the pc.
 * May be called inside malloc. Frames of `<internal:` code are skipped in favour of their caller.
 */
#ifndef MW_VM_LINES_H
#define MW_VM_LINES_H

#include <string.h>

#include "ledger/sites.h"
#include "vm/layout.h"
#include "vm/pc_cache.h"

/* MW_SITE_NONE on a miss. It needs no GVL. */
MW_INLINE uint32_t mw_line_cached(const struct mw_context *context)
{
    for (const struct mw_frame *frame = context->frame; frame < mw_frames_end(context); frame++) {
        if (frame->iseq && frame->pc) {
            uint32_t site = mw_pc_lookup(&mw_line_cache, frame->pc, frame->iseq);
            if (MW_LIKELY(site != MW_SKIP_FRAME))
                return site;
        }
    }
    return MW_SITE_NONE;
}

/*
 * Resolves a miss and fills the cache, so Ruby's objects must not be moving. Returns MW_SITE_NONE
 * if there is no line.
 */
uint32_t mw_line_resolve(const struct mw_context *context);

/* For a frame that runs Ruby, without the cache: its site, or MW_SKIP_FRAME if it is internal. */
uint32_t mw_line_of_frame(const struct mw_frame *frame);

static inline struct mw_code_block mw_code_of(const struct mw_frame *frame)
{
    const struct mw_iseq_body *body = frame->iseq->body;
    return (struct mw_code_block){body->code, body->code_words * sizeof(*body->code)};
}

static inline bool mw_path_is_internal(const char *path, size_t length)
{
    static const char prefix[] = "<internal:";
    return length >= sizeof(prefix) - 1 && memcmp(path, prefix, sizeof(prefix) - 1) == 0;
}

#endif
