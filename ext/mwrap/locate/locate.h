/* Which site an allocation is charged to. For use inside the hooks, after mw_enter. */
#pragma once

#include "ledger/ledger.h"
#include "ledger/runs.h"
#include "locate/focus.h"
#include "vm/frames.h"
#include "vm/scope.h"
#include "vm/stack.h"
#include "vm/vm.h"

/*
 * How many frames to keep. `ruby` is 0 when only the line is needed. They are set before any block
 * is recorded. After that only Mwrap.check changes `ruby`, while other threads may be allocating.
 */
struct mw_depths {
    _Atomic unsigned ruby;
    unsigned native;
};

MW_SHARED struct mw_depths mw_depths;

/* How many allocations lost their stack or tag because a table was full. */
MW_SHARED _Atomic uint64_t mw_stacks_left_out;

/* The Ruby position of the C call that this thread is running without the GVL. */
MW_SHARED MW_THREAD_LOCAL struct mw_position mw_noted_position;

/* At each start of tracking in a Ruby, before any block is recorded. */
void mw_locate_configure(const struct mw_options *options);

/* Between these calls, whole Ruby stacks are kept. They nest, and need the GVL. */
void mw_locate_begin_check(void);
void mw_locate_end_check(void);

/* A run's and a watch's samples have whole stacks, so one is noted for a call that may make any. */
struct mw_position mw_locate_before_release(bool may_be_sampled);
struct mw_origin mw_locate_slowly(const void *caller);
struct mw_origin mw_locate_by_caches(const struct mw_context *context, const void *caller);

/* Whether a site is in the interpreter, outside any line, as what the GC allocates is. */
bool mw_is_ruby_itself(uint32_t site);

/* For a block that is no line's fault, whichever line is running. */
struct mw_origin mw_locate_in_ruby_itself(const void *caller);

/* A block's site with its whole stack, whatever --stack says. */
uint32_t mw_locate_with_stack(const void *caller);

/* These give MW_SITE_NONE inside Mwrap.quiet, or if there is no room. The second needs the GVL. */
uint32_t mw_locate_mapping(const void *caller, mw_stamp *stamp);
struct mw_origin mw_locate_object(uintptr_t object, const void *caller);

/* The site is MW_SITE_NONE inside Mwrap.quiet. */
MW_INLINE struct mw_origin mw_locate(const void *caller)
{
    const struct mw_context *context = mw_vm_context();

    if (MW_UNLIKELY(!context || MW_LOAD(mw_focus_ends_at) || mw_vm_during_gc()))
        return mw_locate_slowly(caller);
    if (MW_LOAD(mw_depths.ruby) || mw_scopes_are_open())
        return mw_locate_by_caches(context, caller);

    uint32_t site = mw_line_cached(context);

    return MW_LIKELY(site != MW_SITE_NONE) ? (struct mw_origin){site, mw_vm_known_generation()}
                                           : mw_locate_slowly(caller);
}
