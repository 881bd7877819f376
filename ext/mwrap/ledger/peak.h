/*
 * What each site held at the process's peak. A new peak copies nothing: it only gets a new number.
 * A site's counters save their own value the first time that they change after that.
 */
#pragma once

#include "ledger/shard.h"

/* Looks for a new peak. Call with the shard's lock, after applying events. */
void mw_peak_observe(struct mw_shard *shard);

/* Call with every shard's lock. */
void mw_peak_restart(unsigned shard_count);

uint64_t mw_peak_bytes(void);
/* In milliseconds since 1970, or 0. */
uint64_t mw_peak_time(void);

MW_SHARED _Atomic uint32_t mw_peaks_so_far;

MW_INLINE uint32_t mw_peak_number(void)
{
    return MW_LOAD(mw_peaks_so_far);
}

MW_INLINE void mw_peak_before_change(const struct mw_shard *shard, struct mw_counters *site)
{
    if (MW_UNLIKELY(site->peak_number != shard->peak_number)) {
        site->peak_number = shard->peak_number;
        site->bytes_at_peak = site->bytes_allocated - site->bytes_freed;
    }
}

static inline uint64_t mw_bytes_at_peak(const struct mw_counters *site, uint32_t peak_number)
{
    return site->peak_number == peak_number ? site->bytes_at_peak
                                            : site->bytes_allocated - site->bytes_freed;
}
