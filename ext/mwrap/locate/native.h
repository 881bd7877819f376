/* Sites for code that has no Ruby line: the address that called the allocator. */
#pragma once

#include "base/base.h"

/* May be called inside malloc. */
uint32_t mw_native_site(const void *caller);

void mw_native_forget_addresses(void);
