#pragma once

#include <pthread.h>

/*
 * Starts a thread of mwrap's own, which takes no signals and whose calls are not tracked. It must
 * suspend the hooks while it uses the ledger. If `thread` is NULL, it is detached. Returns 0 or an
 * errno.
 */
int mw_own_thread_start(pthread_t *thread, void (*routine)(void));
