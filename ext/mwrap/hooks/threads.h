/* The hooks that learn when Ruby is done with a thread. */
#pragma once

#include "hooks/optional.h"

/*
 * For a late start. Destructors run last in, first out, so after each new one this registers the
 * end marker again, to run first.
 */
struct mw_optional_hooks mw_thread_exit_hooks(void);
