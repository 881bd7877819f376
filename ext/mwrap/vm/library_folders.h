/* The folders of Ruby's own library, of the Ruby that is running. */
#pragma once

#include "base/base.h"

/* Once, with the GVL. */
void mw_library_folders_init(void);

/* NULL past the last. For any thread. */
const char *mw_library_folder(size_t index);
