/* The objects that the loader has mapped. These take its lock, and do not allocate. */
#ifndef MW_HOOKS_OBJECTS_H
#define MW_HOOKS_OBJECTS_H

#include <link.h>

#include "base/base.h"

struct mw_range mw_object_extent(const struct dl_phdr_info *object);

/* The extent of the object that holds the address. Empty if none does. */
struct mw_range mw_object_range(const void *address);

#endif
