/*
 * Before glibc 2.35, the library at an address can be found only under the loader's lock. If a fork
 * comes while a hook holds that lock, the child hangs in its first dlopen or C++ exception. These
 * keep such look-ups and forks apart. They may be used inside malloc.
 */
#pragma once

#include "base/base.h"

/* Waits for another thread's fork. If that takes too long, returns false: leave the lock alone. */
bool mw_loader_lock_begin_use(void);
void mw_loader_lock_end_use(void);
