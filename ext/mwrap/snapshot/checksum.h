/*
 * The SUMS section. It comes straight after PROC, which is first, so that the start of a file can
 * be checked alone. Files of older releases have none. It holds three CRC-32s, each big-endian:
 *
 *   facts   Of PROC's payload, less the labels.
 *   rest    Of every byte after this sum, to the end of the file.
 *   labels  Of the values of pid, started, time and occasion, with their NULs, in the file's order.
 *
 * A reader refuses the file if one of the first two differs. If only the third does, it warns, so
 * that a snapshot can be relabelled. It skips such a file in a folder where at least half are
 * intact.
 */
#pragma once

#include "base/base.h"

enum { MW_SUMS_SIZE = 12 };

/* zlib's CRC-32. `crc` is that of the bytes before these, or 0. */
uint32_t mw_crc32(uint32_t crc, const char *bytes, size_t length);

/* `facts` is PROC's payload. `sums` is that of SUMS, and the snapshot runs on from it to `end`. */
void mw_sums_fill(char *sums, const char *end, const char *facts, size_t facts_length);
