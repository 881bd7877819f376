/* The second fastest path: for a block with a tag or a whole stack that has been seen before. */
#include "base/memory.h"
#include "locate/locate.h"
#include "vm/gc.h"

enum { STACK_CACHE_SIZE = 8192, SITE_MASK = (1 << MW_SITE_BITS) - 1 };

/* Each word has a site under the top bits of a fingerprint, whose low bits choose the word. */
static _Atomic uint64_t stack_cache[STACK_CACHE_SIZE];

/*
 * Without full access, the stack is one that was noted earlier. While the GC marks, its methods may
 * yet be swept within this generation, so the GC's hook must be there to say when.
 */
static bool may_remember(const struct mw_context *context)
{
    bool may = mw_vm_begin_access(context) == MW_VM_FULL_ACCESS &&
               (MW_LOAD(mw_vm.gc_news) || !mw_gc_may_be_marking());

    mw_vm_end_access(context);
    return may;
}

static void remember(uint64_t fingerprint, uint32_t site)
{
    static _Atomic bool is_counted;

    if (!MW_LOAD(is_counted) && !atomic_exchange(&is_counted, true))
        mw_memory_count(sizeof(stack_cache));
    MW_PUBLISH(stack_cache[fingerprint % STACK_CACHE_SIZE],
               (fingerprint & ~(uint64_t)SITE_MASK) | site);
}

static MW_NOINLINE struct mw_origin locate_and_remember(const struct mw_context *context,
                                                        uint64_t fingerprint, uint32_t tag,
                                                        const void *caller)
{
    struct mw_origin origin = mw_locate_slowly(caller);
    const struct mw_site *site = mw_site(origin.site);

    if (site->is_detail && site->detail.ruby && site->detail.tag == tag && may_remember(context))
        remember(fingerprint, origin.site);
    return origin;
}

struct mw_origin mw_locate_by_caches(const struct mw_context *context, const void *caller)
{
    unsigned lines = MW_LOAD(mw_depths.ruby);
    const struct mw_scope *scope = mw_scope_if_known(context);

    /* The slow path uses a noted position, or clears it if an exception has left it behind. */
    if (MW_UNLIKELY(!scope || scope->quiet || mw_noted_position.site || mw_depths.native ||
                    (lines && lines != MW_MAX_STACK)))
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
    return locate_and_remember(context, fingerprint, scope->tag, caller);
}
