/*
 * For a few seconds after each request, mwrap looks more closely: the hook on objects stays on, and
 * the places that grew most since the request before get some whole stacks.
 */
#pragma once

#include "base/base.h"

/* In milliseconds on the monotonic clock, or 0 once its end has been noticed. */
MW_SHARED _Atomic uint64_t mw_focus_ends_at;

/* The GC count when the last watch began, or 0. */
MW_SHARED _Atomic uint32_t mw_focus_generation;

static inline bool mw_is_since_focus(uint32_t generation)
{
    return mw_focus_generation && (int32_t)(generation - mw_focus_generation) >= 0;
}

/* For one thread at a time. Suspend the hooks. */
void mw_focus_renew(void);

/* These may be used inside malloc. */
bool mw_focus_is_on(void);
bool mw_focus_wants_stack(uint32_t place);
