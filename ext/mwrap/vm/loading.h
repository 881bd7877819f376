/* Which files a fiber is in the middle of loading. For use inside malloc. */
#pragma once

#include "vm/layout.h"

/*
 * Frames are searched for loads only while this is above 0. It is set whenever the top of a file or
 * of a class first allocates, or a large block is made as a load starts. Outside a load it falls
 * with each byte of blocks and objects. Inside one it falls slowly with blocks, since a whole
 * program may run there.
 */
MW_SHARED _Atomic int32_t mw_loading_patience;

enum { MW_LOADING_PATIENCE = 2 << 20 };

/* At boot. */
void mw_loading_init(void);

/*
 * Whether one of the innermost few frames is a `require` whose file is not running yet. It needs
 * MW_VM_FULL_ACCESS.
 */
bool mw_loading_is_starting(const struct mw_context *context);

/*
 * A node of ledger/stacks.h, or 0 outside any load. Each `require` adds a frame with its argument
 * for a path and line -1, and each file that is running adds its path with line 0. It needs
 * MW_VM_FULL_ACCESS.
 */
uint32_t mw_loading_now(const struct mw_context *context);
