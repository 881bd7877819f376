#include "locate/locate.h"

#include "locate/native.h"
#include "vm/portable.h"

MW_THREAD_LOCAL struct mw_noted_site mw_noted_site;

static struct mw_noted_site ask_ruby(void)
{
    const struct mw_context *context = mw_vm_context();
    enum mw_vm_access access = mw_vm_begin_access(context);
    struct mw_noted_site answer = mw_noted_site;

    if (access == MW_VM_NO_ACCESS)
        return answer;
    if (access == MW_VM_FULL_ACCESS)
        answer = (struct mw_noted_site){MW_SITE_NONE, mw_scope_ask(context).quiet};
    else
        answer.quiet |= mw_scope_recall(context).quiet;

    if (!answer.quiet && answer.site == MW_SITE_NONE && access != MW_VM_COLLECTING) {
        if (context && (access == MW_VM_FULL_ACCESS || mw_vm_heap_stands_still()))
            answer.site = mw_line_resolve(context);
        else if (context)
            answer.site = mw_line_cached(context);
        else if (access == MW_VM_FULL_ACCESS)
            answer.site = mw_portable_line();
    }
    mw_vm_end_access(context);
    return answer;
}

struct mw_noted_site mw_locate_before_release(void)
{
    return ask_ruby();
}

MW_NOINLINE struct mw_origin mw_locate_slowly(const void *caller)
{
    enum mw_vm_phase phase = MW_LOAD(mw_vm.phase);
    bool may_have_line = phase == MW_VM_PORTABLE || mw_vm_context();
    struct mw_noted_site answer = may_have_line ? ask_ruby() : (struct mw_noted_site){0};

    if (answer.quiet)
        return (struct mw_origin){MW_SITE_NONE, 0};
    if (MW_UNLIKELY(phase == MW_VM_STARTING))
        mw_vm_boot_when_ready();
    if (answer.site == MW_SITE_NONE)
        answer.site = mw_native_site(caller);
    return (struct mw_origin){answer.site, mw_vm_generation()};
}
