/*
 * A scope is the state of a fiber inside a block such as Mwrap.quiet's or Mwrap.tag's. It is kept
 * in a fiber-local variable, so it follows the fiber across native threads, and ends with it.
 * The hooks may give an external enumerator its caller's scope: see lane_owners.h.
 */
#pragma once

#include "vm/layout.h"

struct mw_scope {
    bool quiet;
    uint16_t lane;        /* see ledger/runs.h; 0 for none */
    uint32_t quiet_depth; /* counts Mwrap.quiet alone, not the iterators */
    uint32_t tag;         /* its number among the ledger's tags, or 0 */
};

MW_SHARED _Atomic size_t mw_open_scopes;

MW_INLINE bool mw_scopes_are_open(void)
{
    return MW_LOAD(mw_open_scopes) != 0;
}

/*
 * The current fiber's scope. Inside malloc, with MW_VM_FULL_ACCESS. `context` is NULL on the
 * portable path.
 */
struct mw_scope mw_scope_ask(const struct mw_context *context);

/*
 * Inside malloc, without full access: the last result of mw_scope_ask, if that was for this fiber.
 */
struct mw_scope mw_scope_recall(const struct mw_context *context);

/* What mw_scope_ask would say, or NULL if it would have to ask Ruby. It needs no GVL. */
const struct mw_scope *mw_scope_if_known(const struct mw_context *context);

/* With the GVL, around a short call of Ruby's C API that cannot raise. Its blocks are quiet. */
void mw_scope_begin_own_call(void);
void mw_scope_end_own_call(void);

/* The rest are for Ruby methods. `body` takes and returns a VALUE. */
void mw_scope_init(void);
struct mw_scope mw_scope_current(void);
uintptr_t mw_scope_run(struct mw_scope scope, uintptr_t (*body)(uintptr_t), uintptr_t argument);
