#include "hooks/late.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "hooks/exports.h"
#include "hooks/guard.h"
#include "output/say.h"

void mw_late_hooks_resolve(struct mw_late_hook *hooks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!MW_LOAD(hooks[i].next))
            MW_PUBLISH(hooks[i].next, dlsym(RTLD_NEXT, hooks[i].name));
        if (!MW_LOAD(hooks[i].next))
            mw_withdraw_export(hooks[i].name, hooks[i].hook);
    }
    dlerror();
}

/* The handle is never closed, which keeps the definition loaded. */
static void *look_up_from(const void *caller, const char *name)
{
    Dl_info object;
    void *scope =
        dladdr(caller, &object) ? dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;

    return scope ? dlsym(scope, name) : NULL;
}

MW_COLD void *mw_late_lookup(struct mw_late_hook *hook, const void *caller)
{
    enum { UNDEFINED_SYMBOL_STATUS = 127 };
    int saved_errno = errno;

    mw_thread_is_ready();

    uint8_t state = mw_suspend_hooks();
    void *next = dlsym(RTLD_NEXT, hook->name);
    if (!next)
        next = look_up_from(caller, hook->name);
    if (!next || next == hook->hook) {
        mw_say("the program called %s, which no loaded library defines", hook->name);
        _exit(UNDEFINED_SYMBOL_STATUS);
    }
    MW_PUBLISH(hook->next, next);
    mw_resume_hooks(state);
    errno = saved_errno;
    return next;
}
