/* Which files a fiber is in the middle of loading. For use inside malloc. */
#pragma once

#include "vm/layout.h"

/*
 * Frames are searched for loads only while this is above 0. It is set whenever the top of a file or
 * of a class first allocates, and falls with each byte that is made: slowly inside a load, but
 * surely, since a whole program may run inside a `require`.
 */
MW_SHARED _Atomic int32_t mw_loading_patience;

enum { MW_LOADING_PATIENCE = 2 << 20 };

/* At boot. */
void mw_loading_init(void);

/*
 * A node of ledger/stacks.h, or 0 outside any load. Each `require` adds a frame with its argument
 * for a path and line -1, and each file that is running adds its path with line 0. It needs
 * MW_VM_FULL_ACCESS.
 */
uint32_t mw_loading_now(const struct mw_context *context);
