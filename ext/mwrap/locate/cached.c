/* The second fastest path: for a block with a tag or a whole stack that has been seen before. */
#include "locate/locate.h"

enum { STACK_CACHE_SIZE = 8192, SITE_MASK = (1 << MW_SITE_BITS) - 1 };

/* Each word has a site under the top bits of a fingerprint, whose low bits choose the word. */
static _Atomic uint64_t stack_cache[STACK_CACHE_SIZE];

static MW_NOINLINE struct mw_origin locate_and_remember(uint64_t fingerprint, uint32_t tag,
                                                        const void *caller)
{
    struct mw_origin origin = mw_locate_slowly(caller);
    const struct mw_site *site = mw_site(origin.site);

    /* Without full access, the stack is one that was noted earlier. */
    if (site->is_detail && site->detail.ruby && site->detail.tag == tag &&
        mw_vm_begin_access(mw_vm_context()) == MW_VM_FULL_ACCESS)
        MW_PUBLISH(stack_cache[fingerprint % STACK_CACHE_SIZE],
                   (fingerprint & ~(uint64_t)SITE_MASK) | origin.site);
    return origin;
}

struct mw_origin mw_locate_by_caches(const struct mw_context *context, const void *caller)
{
    unsigned lines = MW_LOAD(mw_depths.ruby);
    const struct mw_scope *scope = mw_scope_if_known(context);

    if (MW_UNLIKELY(!scope || scope->quiet || mw_depths.native || (lines && lines != MW_MAX_STACK)))
        return mw_locate_slowly(caller);

    uint32_t generation = mw_vm_known_generation();

    if (!lines) {
        uint32_t line = mw_line_cached(context);
        uint32_t site = MW_LIKELY(line) ? mw_site_for_block(line, 0, scope->tag) : MW_SITE_NONE;

        return MW_LIKELY(site) ? (struct mw_origin){site, generation} : mw_locate_slowly(caller);
    }

    uint64_t fingerprint = mw_stack_fingerprint(context, generation, scope->tag);
    uint64_t word = MW_ACQUIRE(stack_cache[fingerprint % STACK_CACHE_SIZE]);

    if (MW_LIKELY((word ^ fingerprint) <= SITE_MASK && word))
        return (struct mw_origin){word & SITE_MASK, generation};
    return locate_and_remember(fingerprint, scope->tag, caller);
}
