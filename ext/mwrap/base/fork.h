/*
 * The one answer to "was I forked?". A fork gives the child a new epoch. May be used inside malloc.
 */
#pragma once

#include "base/base.h"

/* Starts at 1. In a child it is stale until the fork is noticed, by any of the functions below. */
MW_SHARED _Atomic uint32_t mw_fork_epoch;

void mw_fork_init(void);

/*
 * Notices a fork by a page that the kernel zeroes in the child. It makes no system call, works
 * before any atfork handler has run, and is not fooled by vfork.
 */
uint32_t mw_fork_current_epoch(void);

/* Notices a fork on any kernel. Call it only in a child that has its own memory. */
void mw_fork_notice_by_pid(void);

/* A child must notice its fork before it has a second thread, which could hold a lock by then. */
void mw_fork_notice_before_thread(void);

/*
 * For state that a child must not take over, such as a thread's: keep this value with the state,
 * and compare it later. It is never 0, and it differs in a child of vfork too.
 */
typedef uint64_t mw_process;
mw_process mw_this_process(void);
