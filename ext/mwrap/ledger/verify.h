/* Checks the whole ledger, for the debug build and the tests. Suspend the hooks. */
#pragma once

#include "base/base.h"

/* NULL, or the first broken invariant. Threads that allocate wait while the blocks are checked. */
const char *mw_ledger_find_fault(void);

/* In the debug build, aborts if there is a fault. */
static inline void mw_ledger_verify(void)
{
#if MW_DEBUG
    const char *fault = mw_ledger_find_fault();

    if (fault)
        mw_assertion_failed(fault, __FILE__, __LINE__);
#endif
}
