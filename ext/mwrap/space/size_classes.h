/*
 * Which allocator is in use, and how it rounds sizes. The allocator itself is never called, so none
 * of its locks is taken.
 */
#pragma once

#include "base/base.h"

enum mw_allocator { MW_OTHER_ALLOCATOR, MW_GLIBC, MW_JEMALLOC, MW_TCMALLOC, MW_MIMALLOC };

/* `path` is the file that has the next malloc. */
enum mw_allocator mw_allocator_in(const char *path);
const char *mw_allocator_name(enum mw_allocator allocator);

/* An estimate of what a block takes, with its header and up to its size class. */
size_t mw_rounded_size(enum mw_allocator allocator, size_t size);
