#include "hooks/gc_roots.h"

#include "base/next.h"
#include "hooks/enter.h"
#include "ledger/registrations.h"
#include "vm/vm.h"

MW_EXPORT void rb_gc_register_address(uintptr_t *variable);
MW_EXPORT void rb_global_variable(uintptr_t *variable);
MW_EXPORT void rb_gc_unregister_address(uintptr_t *variable);
MW_EXPORT void rb_gc_register_mark_object(uintptr_t object);

MW_OWN_ADDRESS(rb_gc_register_address);
MW_OWN_ADDRESS(rb_global_variable);
MW_OWN_ADDRESS(rb_gc_unregister_address);
MW_OWN_ADDRESS(rb_gc_register_mark_object);

enum { UNREGISTER, REGISTER, GLOBAL_VARIABLE, MARK_OBJECT };

/* A late start sets them in this order, so that no variable is noted whose end could be missed. */
static struct mw_optional_hook hooks[] = {
    [UNREGISTER] = {"rb_gc_unregister_address", own_rb_gc_unregister_address},
    [REGISTER] = {"rb_gc_register_address", own_rb_gc_register_address},
    [GLOBAL_VARIABLE] = {"rb_global_variable", own_rb_global_variable},
    [MARK_OBJECT] = {"rb_gc_register_mark_object", own_rb_gc_register_mark_object},
};

struct mw_optional_hooks mw_gc_root_hooks(void)
{
    return (struct mw_optional_hooks){hooks, MW_COUNT(hooks)};
}

static void note(uintptr_t address, bool is_object, const void *caller)
{
    if (mw_is_recording() && mw_vm_is_running() && !mw_vm_owns_code(caller) &&
        !mw_is_own_address(caller) && mw_enter()) {
        mw_registration_add(address, is_object, caller);
        mw_leave();
    }
}

void rb_gc_register_address(uintptr_t *variable)
{
    ((void (*)(uintptr_t *))mw_optional_next(&hooks[REGISTER], MW_CALLER))(variable);
    note((uintptr_t)variable, false, MW_CALLER);
}

void rb_global_variable(uintptr_t *variable)
{
    ((void (*)(uintptr_t *))mw_optional_next(&hooks[GLOBAL_VARIABLE], MW_CALLER))(variable);
    note((uintptr_t)variable, false, MW_CALLER);
}

void rb_gc_register_mark_object(uintptr_t object)
{
    ((void (*)(uintptr_t))mw_optional_next(&hooks[MARK_OBJECT], MW_CALLER))(object);
    note(object, true, MW_CALLER);
}

void rb_gc_unregister_address(uintptr_t *variable)
{
    if (mw_is_tracking() && mw_enter()) {
        mw_registration_remove((uintptr_t)variable);
        mw_leave();
    }
    ((void (*)(uintptr_t *))mw_optional_next(&hooks[UNREGISTER], MW_CALLER))(variable);
}
