/*
 * The fast path: from Ruby's control frames to lines and labels, through caches keyed on the pc.
 * For use inside malloc. Frames of `<internal:` code are skipped, so that their caller is charged.
 */
#pragma once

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

/* At boot. */
void mw_frames_init(void);

/* The functions below give a frame its number in a stack. They need MW_VM_FULL_ACCESS. */
uint32_t mw_frame_resolve(const struct mw_frame *frame);

/*
 * The cache's second key. It includes the class, because one `def` can give several classes a
 * method, each with its own label.
 */
MW_INLINE const void *mw_frame_owner(const struct mw_frame *frame)
{
    const struct mw_method_entry *method = mw_frame_method(frame);
    return (const void *)((uintptr_t)frame->iseq ^ (method ? method->owner << 16 : 0));
}

/* A frame of ledger/stacks.h, MW_SKIP_FRAME for one that is not shown, or 0 if there is no room. */
MW_INLINE uint32_t mw_frame_number(const struct mw_frame *frame)
{
    uint32_t number = frame->iseq && frame->pc
                          ? mw_pc_lookup(&mw_frame_cache, frame->pc, mw_frame_owner(frame))
                          : 0;

    return MW_LIKELY(number) ? number : mw_frame_resolve(frame);
}
