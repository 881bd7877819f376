#include "locate/locate.h"

#include "locate/native.h"
#include "vm/portable.h"

MW_THREAD_LOCAL uint32_t mw_noted_site;

struct answer {
    uint32_t site;
    bool quiet;
};

static uint32_t find_line(const struct mw_context *context, enum mw_vm_access access)
{
    if (access == MW_VM_COLLECTING)
        return MW_SITE_NONE;
    if (!context)
        return access == MW_VM_FULL_ACCESS ? mw_portable_line() : mw_noted_site;
    if (access == MW_VM_FULL_ACCESS) {
        /* An exception from a callback leaves a note behind. */
        mw_noted_site = MW_SITE_NONE;
        return mw_line_resolve(context);
    }
    if (mw_vm_heap_stands_still())
        return mw_line_resolve(context);

    uint32_t site = mw_line_cached(context);
    return site != MW_SITE_NONE ? site : mw_noted_site;
}

static struct answer ask_ruby(void)
{
    const struct mw_context *context = mw_vm_context();
    enum mw_vm_access access = mw_vm_begin_access(context);
    struct answer answer = {0};

    if (access == MW_VM_NO_ACCESS)
        return answer;
    answer.quiet =
        (access == MW_VM_FULL_ACCESS ? mw_scope_ask(context) : mw_scope_recall(context)).quiet;
    if (!answer.quiet)
        answer.site = find_line(context, access);
    mw_vm_end_access(context);
    return answer;
}

uint32_t mw_locate_before_release(void)
{
    return ask_ruby().site;
}

MW_NOINLINE struct mw_origin mw_locate_slowly(const void *caller)
{
    enum mw_vm_phase phase = MW_LOAD(mw_vm.phase);
    bool may_have_line = phase == MW_VM_PORTABLE || mw_vm_context();
    struct answer answer = may_have_line ? ask_ruby() : (struct answer){0};

    if (answer.quiet)
        return (struct mw_origin){MW_SITE_NONE, 0};
    if (MW_UNLIKELY(phase == MW_VM_STARTING))
        mw_vm_boot_when_ready();
    if (answer.site == MW_SITE_NONE)
        answer.site = mw_native_site(caller);
    return (struct mw_origin){answer.site, mw_vm_generation()};
}
