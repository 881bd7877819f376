/*
 * Wakes an idle Ruby, so that it runs a postponed job. That interrupts the main thread as a signal
 * does. An extension with an unblocking function of its own takes this for an order to give up, and
 * zlib may then raise. The ffi gem has Ruby interrupt any C function, whether or not that is ready
 * for EINTR. So Ruby is not woken during such calls.
 */
#pragma once

#include "vm/ruby_api.h"

/* With the GVL, before the first mw_wake_ruby. */
void mw_waking_init(void);

/* Under mw_vm_hold. It may do nothing, so call it again until the job has run. */
void mw_wake_ruby(void);

/* With the GVL: whether a wake-up would cut short this call that the thread is about to make. */
bool mw_waking_would_cancel(const void *function, rb_unblock_function_t *unblock);

/* With the GVL. Ruby is not woken until `call` has returned or raised. */
VALUE mw_without_waking(VALUE (*call)(VALUE), VALUE argument);
