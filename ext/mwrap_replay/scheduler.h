/*
 * The turn scheduler: it lets one thread run at a time, so that calls keep their recorded order.
 * Threads have the indexes that the decoder gives them, and the main thread has 0.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Gives the turn to thread `to`, which is started with `routine` if it is new. Returns when thread
 * `from` has the turn again. If `ends`, it returns at once, and the caller must return from its
 * routine.
 */
void mr_switch_thread(uint32_t from, uint32_t to, bool ends, void (*routine)(uint32_t index));
