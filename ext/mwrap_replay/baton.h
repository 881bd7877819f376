/* One thread runs at a time. Each has a place, as in the decoder; the main thread's is 0. */
#ifndef MR_BATON_H
#define MR_BATON_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Lets the other thread run, and starts it with `routine` if it is new. Returns when this one is to
 * run again, or at once if it `ends`: it must then return from its routine.
 */
void mr_baton_pass(uint32_t from, uint32_t to, bool ends, void (*routine)(uint32_t place));

#endif
