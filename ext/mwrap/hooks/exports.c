#include "hooks/exports.h"

#include "hooks/objects.h"
#include "redirect/dynamic.h"

struct export
{
    const char *name;
    uintptr_t address;
    const struct dl_phdr_info *object;
};

/* The loader passes over a symbol with no value. */
static void clear_value(uintptr_t *value, const char *name, void *argument)
{
    const struct export *export = argument;

    (void)name;
    if (*value + export->object->dlpi_addr == export->address)
        mw_overwrite(export->object, value, *value, 0);
}

static int withdraw_from(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct export *export = argument;

    (void)size;
    if (!mw_range_has(mw_object_extent(object), export->address))
        return 0;
    export->object = object;
    mw_each_definition(object, export->name, clear_value, export);
    return 1;
}

void mw_withdraw_export(const char *name, const void *function)
{
    dl_iterate_phdr(withdraw_from, &(struct export){name, (uintptr_t)function});
}
