/*
 * Gives one of Ruby's control frames its name and number in a stack. For use inside malloc, with
 * MW_VM_FULL_ACCESS.
 */
#ifndef MW_VM_FRAMES_H
#define MW_VM_FRAMES_H

#include "vm/layout.h"
#include "vm/pc_cache.h"

/* At boot. */
void mw_frames_init(void);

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

#endif
