/*
 * The calls into extensions that are running without the GVL. An engine such as V8 maps its heap on
 * a thread of its own, while the Ruby thread that gave it the work waits in such a call.
 */
#pragma once

#include "ledger/runs.h"
#include "vm/stack.h"

struct mw_waiter {
    struct mw_position position;
    uint32_t tag;
    mw_stamp stamp;
};

/* On the thread that makes the call. */
void mw_released_call_begin(const void *function, struct mw_waiter waiter);
void mw_released_call_end(void);

/*
 * Who waits in the library of `caller`. It is all zero unless they have the same line, and has a
 * stamp only if there is just one. May be used inside mmap.
 */
struct mw_waiter mw_released_call_find(const void *caller);
