/* C++'s operators new and delete. */
#pragma once

#include "hooks/optional.h"

struct mw_optional_hooks mw_new_hooks(void);
struct mw_optional_hooks mw_delete_hooks(void);

/* At load. Finds the next definitions, or withdraws the hooks if the program has none. */
void mw_operators_resolve(void);
