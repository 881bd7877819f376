/* The hooks on Ruby's functions that make a root for the GC. They note which extension called. */
#pragma once

#include "hooks/optional.h"

struct mw_optional_hooks mw_gc_root_hooks(void);
