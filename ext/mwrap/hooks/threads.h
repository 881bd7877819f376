/* The hooks that learn when Ruby is done with a thread. */
#pragma once

#include "hooks/optional.h"

/*
 * For a late start: a hook on __cxa_thread_atexit_impl. Thread-local destructors run last in, first
 * out, so after each new one it registers mw_vm_mark_thread_ended again, to run first.
 */
struct mw_optional_hooks mw_thread_exit_hooks(void);
