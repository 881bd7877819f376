/*
 * Which fiber owns each lane, and so whom the fiber behind Enumerator#next works for. Ruby does not
 * say who resumed that. But if only one fiber of its thread has a lane, and all others run at that
 * one's request, it is that one.
 */
#pragma once

#include "vm/layout.h"

/* With the GVL, before the rest. */
void mw_lane_owners_init(void);

/* Opens a lane for the running fiber. 0 if there is none to spare. */
unsigned mw_lane_take(const struct mw_context *context);
void mw_lane_give_back(unsigned lane);

/* Another fiber may have been given a copy of the owner's scope, and so the lane's number. */
bool mw_lane_is_owned_by(unsigned lane, const struct mw_context *context);

/* The other fibers are taken to run at the request of a thread's first, or of one that measures. */
void mw_lane_see_measure(unsigned lane);

/* At each change of scope. `scope` is the value of the fiber's variable. */
void mw_lane_see_scope(unsigned lane, const struct mw_context *context, uintptr_t scope);

/* That value for the fiber that this one works for, or nil. Inside malloc, with the GVL. */
uintptr_t mw_enumerators_callers_scope(const struct mw_context *context);
