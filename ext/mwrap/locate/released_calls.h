/*
 * The calls into extensions that are running without the GVL. An engine such as V8 maps its heap on
 * a thread of its own, while the Ruby thread that gave it the work waits in such a call.
 */
#pragma once

#include "vm/stack.h"

/* On the thread that makes the call. */
void mw_released_call_begin(const void *function, struct mw_position position, uint32_t tag);
void mw_released_call_end(void);

/*
 * Sets the position and tag, if all the calls that are running in the library of `caller` have the
 * same line. May be used inside mmap.
 */
void mw_released_call_find(const void *caller, struct mw_position *position, uint32_t *tag);
