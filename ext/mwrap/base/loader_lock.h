/*
 * The unwinders take the loader's lock, and before glibc 2.35 so does finding the library at an
 * address. If a fork comes while a hook holds that lock, the child hangs in its first dlopen or C++
 * exception. These keep such uses and forks apart.
 */
#pragma once

#include "base/base.h"

/* Counts the times that a use was refused. What is worked out while it changes is not cached. */
MW_SHARED _Atomic unsigned mw_loader_lock_refusals;

/* Outside malloc, before any use. Only the first call does anything. */
void mw_loader_lock_follow_forks(void);

/* Returns false during a fork. It never waits, as its caller may hold a lock that a child needs. */
bool mw_loader_lock_begin_use(void);
void mw_loader_lock_end_use(void);
