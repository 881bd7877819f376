/*
 * What the reader says, on standard output: any number of "progress TEXT" lines, and then either
 * an "error TEXT" line, or a "result" line and the result's bytes.
 */
#pragma once

#include "base/buffer.h"

void mc_progress(const char *work, uint64_t done, uint64_t total);

/* The text follows the core's name in a message. Both end the program. */
MW_PRINTF(1, 2) _Noreturn void mc_fail(const char *format, ...);
_Noreturn void mc_finish(const struct mw_buffer *result);

/* Fails unless `had_memory`. */
void mc_need_memory(bool had_memory);

/* Zeroed memory that is never freed. */
void *mc_array(size_t count, size_t size);
