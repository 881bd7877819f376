/* Which site an allocation is charged to. For use inside the hooks, after mw_enter. */
#ifndef MW_LOCATE_LOCATE_H
#define MW_LOCATE_LOCATE_H

#include "ledger/ledger.h"
#include "vm/lines.h"
#include "vm/scope.h"
#include "vm/vm.h"

/* The line of the C call that is running without the GVL, or MW_SITE_NONE. */
MW_SHARED MW_THREAD_LOCAL uint32_t mw_noted_site;

uint32_t mw_locate_before_release(void);
struct mw_origin mw_locate_slowly(const void *caller);

/* The site is MW_SITE_NONE inside Mwrap.quiet. */
MW_INLINE struct mw_origin mw_locate(const void *caller)
{
    const struct mw_context *context = mw_vm_context();

    if (MW_LIKELY(context && !mw_scopes_are_open() && !rb_during_gc())) {
        uint32_t site = mw_line_cached(context);
        if (MW_LIKELY(site != MW_SITE_NONE))
            return (struct mw_origin){site, mw_vm_ask_generation()};
    }
    return mw_locate_slowly(caller);
}

#endif
