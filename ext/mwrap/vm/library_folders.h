/* The folders of Ruby's own library, of the Ruby that is running. */
#pragma once

#include "base/base.h"

/* Once, with the GVL. */
void mw_library_folders_init(void);

enum { MW_MAX_LIBRARY_FOLDERS = 16 };

/* It is shared for the functions below, and so that snapshot/anchor.h can list it. */
MW_SHARED _Atomic(const char *) mw_library_folders[MW_MAX_LIBRARY_FOLDERS];

/* NULL past the last. For any thread. */
static inline const char *mw_library_folder(size_t index)
{
    return index < MW_MAX_LIBRARY_FOLDERS ? MW_ACQUIRE(mw_library_folders[index]) : NULL;
}
