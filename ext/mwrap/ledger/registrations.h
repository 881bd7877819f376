/*
 * What extensions have registered with Ruby's GC, which Ruby lists as its own roots. Suspend the
 * hooks.
 */
#pragma once

#include "base/base.h"

/* `address` is a variable's, or with `is_object` that of the object itself. */
void mw_registration_add(uintptr_t address, bool is_object, const void *caller);
void mw_registration_remove(uintptr_t address);
void mw_registrations_forget(void);

/* Visits the objects that they keep alive now. It holds a lock, so the visitor must not register.
 */
typedef void mw_registration_visitor(uintptr_t object, const void *caller, void *argument);
void mw_registrations_each(mw_registration_visitor *visit, void *argument);
