#include "ledger/registrations.h"

#include "base/address_map.h"
#include "base/lock.h"

static struct mw_lock lock;
static struct mw_address_map *all; /* `number` is the caller, and `size` is `is_object` */

void mw_registration_add(uintptr_t address, bool is_object, const void *caller)
{
    mw_lock(&lock);
    mw_map_put(&all, (struct mw_map_entry){address, (uintptr_t)caller, is_object});
    mw_unlock(&lock);
}

void mw_registration_remove(uintptr_t address)
{
    mw_lock(&lock);
    mw_map_take(&all, address);
    mw_unlock(&lock);
}

void mw_registrations_forget(void)
{
    mw_lock(&lock);
    mw_map_clear(&all);
    mw_unlock(&lock);
}

void mw_registrations_each(mw_registration_visitor *visit, void *argument)
{
    mw_lock(&lock);
    for (const struct mw_map_entry *entry = NULL; (entry = mw_map_next(all, entry));)
        visit(entry->size ? entry->address : *(const uintptr_t *)entry->address,
              (const void *)entry->number, argument);
    mw_unlock(&lock);
}
