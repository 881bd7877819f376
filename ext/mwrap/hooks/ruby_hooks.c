#include "hooks/ruby_hooks.h"

#include <dlfcn.h>

#include "base/detours.h"
#include "hooks/gc_roots.h"
#include "hooks/gvl.h"
#include "vm/vm.h"

enum { MOST_HOOKS = 8 };

/* NULL past the last. */
static struct mw_optional_hook *hook_at(size_t index)
{
    struct mw_optional_hooks gvl = mw_gvl_hooks();
    struct mw_optional_hooks roots = mw_gc_root_hooks();

    MW_ASSERT(gvl.count + roots.count <= MOST_HOOKS);
    if (index < gvl.count)
        return &gvl.all[index];
    return index - gvl.count < roots.count ? &roots.all[index - gvl.count] : NULL;
}

void mw_ruby_hooks_resolve(void)
{
    /*
     * A static Ruby's definitions come before the hooks, so dlsym would not find them as the next
     * ones. Boot deals with that case.
     */
    if (mw_interpreter_find().is_the_program)
        return;
    for (size_t i = 0; hook_at(i); i++)
        mw_optional_hooks_resolve(hook_at(i), 1);
}

void mw_ruby_hooks_catch_direct_calls(void)
{
    struct mw_detour detours[MOST_HOOKS];
    size_t count = 0;

    for (const struct mw_optional_hook *hook; (hook = hook_at(count)); count++)
        detours[count] =
            (struct mw_detour){hook->name, (uintptr_t)hook->hook, (uintptr_t)MW_LOAD(hook->next)};
    mw_detours_set_definitions(detours, count);
}

void mw_ruby_hooks_put_before_program(void)
{
    struct mw_optional_hook *hook;

    for (size_t i = 0; (hook = hook_at(i)); i++) {
        void *rubys = dlsym(RTLD_DEFAULT, hook->name);

        if (rubys && rubys != hook->hook) {
            MW_PUBLISH(hook->next, rubys);
            mw_withdraw_export(hook->name, rubys);
        }
    }
}
