/* The hooks on Ruby's functions that release the GVL. */
#pragma once

#include "hooks/optional.h"

struct mw_optional_hooks mw_gvl_hooks(void);
