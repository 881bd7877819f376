/* The hooks that learn when Ruby is done with a thread. */
#ifndef MW_HOOKS_THREADS_H
#define MW_HOOKS_THREADS_H

#include "hooks/optional.h"

/* These keep the mark of a thread's end ahead of the destructors that are registered after it. */
struct mw_optional_hooks mw_thread_exit_hooks(void);

#endif
