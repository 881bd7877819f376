/*
 * With RUBY_MN_THREADS=1, a thread still reads the scheduler after it has woken the thread that
 * joins it, and crashes if Ruby has freed the main thread by then. A bare Ruby is gone too soon for
 * that to show, but not one that has mwrap's output to write.
 */
#pragma once

/* At boot, since the program may change its environment later. */
void mw_ending_threads_init(void);

/* After Ruby has ended its threads, and before it frees the VM. It takes a second at most. */
void mw_ending_threads_await(void);
