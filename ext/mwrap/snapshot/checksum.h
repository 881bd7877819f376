/* The SUMS section, which docs/snapshot-format.md describes. */
#pragma once

#include "base/base.h"

enum { MW_SUMS_SIZE = 12 };

/* zlib's CRC-32. `crc` is that of the bytes before these, or 0. */
uint32_t mw_crc32(uint32_t crc, const char *bytes, size_t length);

/* `facts` is PROC's payload. `sums` is that of SUMS, and the snapshot runs on from it to `end`. */
void mw_sums_fill(char *sums, const char *end, const char *facts, size_t facts_length);
