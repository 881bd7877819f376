/*
 * From Ruby 3.3, a Thread gets its VM stack and its signal stack from malloc. It keeps them until
 * it is collected, and leaves them out of its size.
 */
#pragma once

#include "scan/extents.h"

typedef void mw_stack_visitor(struct mw_scanned_block *block, void *argument);

/* Those that the ledger has, some of them twice. Call it under mw_despite_faults. */
void mw_each_thread_stack(const struct mw_extents *extents, uintptr_t thread,
                          mw_stack_visitor *visit, void *argument);
