#include "ledger/peak.h"

#include "base/clock.h"
#include "ledger/state.h"

/*
 * A shard adds its live bytes to the shared total only in steps of this size, to avoid contention
 * on that cache line.
 */
enum { STEP_BYTES = 256 * 1024 };

struct mw_peak mw_peak;
_Atomic uint32_t mw_peaks_so_far = 1;

static int64_t unshared_live(const struct mw_shard *shard)
{
    return (int64_t)(shard->bytes_allocated - shard->bytes_freed) - shard->bytes_shared;
}

void mw_peak_observe(struct mw_shard *shard)
{
    int64_t unshared = unshared_live(shard);
    int64_t live = MW_LOAD(mw_peak.shared_live) + unshared;

    if (unshared > STEP_BYTES || unshared < -STEP_BYTES) {
        mw_peak.shared_live += unshared;
        shard->bytes_shared += unshared;
    }
    if (live > MW_LOAD(mw_peak.bytes)) {
        /* The clock is read only now and then, as each queue of a growing process makes a peak. */
        if (live / STEP_BYTES != MW_LOAD(mw_peak.bytes) / STEP_BYTES)
            MW_STORE(mw_peak.time, mw_unix_milliseconds());
        MW_STORE(mw_peak.bytes, live);
        mw_peaks_so_far++;
    }
    shard->peak_number = MW_LOAD(mw_peaks_so_far);
}

void mw_peak_restart(unsigned shard_count)
{
    mw_peaks_so_far++;
    for (unsigned i = 0; i < shard_count; i++) {
        mw_peak.shared_live += unshared_live(&mw_shards[i]);
        mw_shards[i].bytes_shared = 0;
        mw_shards[i].peak_number = mw_peaks_so_far;
    }
    mw_peak.bytes = mw_peak.shared_live;
}

uint64_t mw_peak_bytes(void)
{
    int64_t bytes = MW_LOAD(mw_peak.bytes);
    return bytes > 0 ? (uint64_t)bytes : 0;
}

uint64_t mw_peak_time(void)
{
    return MW_LOAD(mw_peak.time);
}
