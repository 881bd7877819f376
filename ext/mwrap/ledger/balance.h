/*
 * The bytes of objects and mappings at their sites. They count towards the peak, but not towards
 * the totals, which are of blocks alone. Suspend the hooks.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns false, having done nothing, if there is no memory. A negative change is a release. */
bool mw_balance_change(uint32_t site, int64_t bytes);

/*
 * The kernel makes a mapping's pages resident unseen, so its balance is as of the last measurement.
 * The first call sets it. The second is for resident bytes that are being unmapped.
 */
void mw_balance_set(uint32_t site, uint64_t bytes);
void mw_balance_unmap(uint32_t site, uint64_t bytes, bool were_measured);

/* At a start of tracking: what was unmapped since the last stop went unseen. */
void mw_balance_forget_mappings(void);
