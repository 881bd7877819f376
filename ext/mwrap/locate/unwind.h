/* Native stacks, through libunwind where it is installed, and else through libgcc. */
#pragma once

#include "base/base.h"

/* At load, with the hooks suspended. Returns false if there is no unwinder. */
bool mw_unwind_init(void);

/*
 * Inside malloc: interns at most `depth` frames, of which `caller` is the innermost. Returns that
 * frame's node, or 0 if there is no room.
 */
uint32_t mw_native_stack(const void *caller, unsigned depth);

/* Call after a library has been unloaded. */
void mw_unwind_forget_addresses(void);
