/*
 * Whom the fiber behind Enumerator#next works for. Ruby does not say who resumed it. But if only
 * one fiber of its thread has a lane, and all others run at that one's request, it is that one.
 */
#pragma once

#include "vm/layout.h"

/* With the GVL, before the rest. */
void mw_enumerators_init(void);

/*
 * As a run begins, in the fiber that owns its lane. The other fibers are taken to run at the
 * request of a thread's first fiber, or of one that measures.
 */
void mw_enumerators_see_run(unsigned lane, const struct mw_context *context, bool measures);

/* Before the lane closes. */
void mw_enumerators_forget(unsigned lane);

/* At each change of scope. `scope` is the value of the fiber's variable. */
void mw_enumerators_see_scope(unsigned lane, const struct mw_context *context, uintptr_t scope);

/* That value for the fiber that this one works for, or nil. Inside malloc, with the GVL. */
uintptr_t mw_enumerators_callers_scope(const struct mw_context *context);
