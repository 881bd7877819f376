/* Walks the current fiber's Ruby stack. For use inside malloc, with MW_VM_FULL_ACCESS. */
#pragma once

#include "base/options.h"

struct mw_context;

struct mw_position {
    uint32_t site; /* of the innermost line, or MW_SITE_NONE */
    uint32_t node; /* of the innermost frame, or 0 */
};

/*
 * Interns the innermost `lines` Ruby frames, and the C methods among them. The result is all zero
 * if there is no line, or no room.
 */
struct mw_position mw_stack_walk(const struct mw_context *context, unsigned lines);

/*
 * A hash of the whole stack and of `salt`. It changes with each GC and each free of code, since the
 * addresses in frames may then be reused. It reads no object, and so needs no GVL.
 */
uint64_t mw_stack_fingerprint(const struct mw_context *context, uint32_t generation, uint32_t salt);

/* The node that stands for the frames beyond the limit. */
uint32_t mw_root_of_cut_stack(void);
