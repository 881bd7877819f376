/* The one parser of sizes and times, for MWRAP and for every flag. It ignores the locale. */
#pragma once

#include "base/base.h"

struct mw_slice {
    const char *bytes;
    size_t length;
};

struct mw_slice mw_slice_trim(struct mw_slice slice);

/* `word` is in lower case; the slice may be in either. */
bool mw_slice_is(struct mw_slice slice, const char *word);

/* Each leaves its result alone and returns false for bad or overlarge input. */

/* `7` or `0x7`. */
bool mw_parse_count(struct mw_slice text, uint64_t *count);

/* `4096`, `512k`, `512KB`, `512Mi` or `0.5 MiB`. Every unit is a power of 1024. */
bool mw_parse_size(struct mw_slice text, uint64_t *bytes);

/* `90`, `90s`, `5m` or `1.5 hours`. A bare number is seconds. Only zero gives 0 ms. */
bool mw_parse_time(struct mw_slice text, uint64_t *milliseconds);
