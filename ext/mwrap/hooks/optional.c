#include "hooks/optional.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/say.h"
#include "hooks/enter.h"

struct withdrawal {
    struct dl_phdr_info object;
    uintptr_t function;
};

/* The loader skips a symbol whose value is 0. */
static void clear_value(uintptr_t *value, const char *name, void *argument)
{
    const struct withdrawal *withdrawal = argument;

    (void)name;
    if (*value + withdrawal->object.dlpi_addr == withdrawal->function)
        mw_elf_overwrite(&withdrawal->object, value, *value, 0);
}

void mw_withdraw_export(const char *name, const void *function)
{
    struct withdrawal withdrawal = {mw_elf_find(function), (uintptr_t)function};

    mw_elf_each_definition(&withdrawal.object, name, clear_value, &withdrawal);
}

void mw_optional_hooks_resolve(struct mw_optional_hook *hooks, size_t count)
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
    const char *path = mw_elf_find(caller).dlpi_name;
    void *scope = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;

    return scope ? dlsym(scope, name) : NULL;
}

MW_COLD void *mw_optional_lookup(struct mw_optional_hook *hook, const void *caller)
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
