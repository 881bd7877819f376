/*
 * mwrap's private memory, mapped from the kernel so that it never shows in the host's allocator.
 * Everything here may be called inside malloc and under any other lock of mwrap's, keeps errno, and
 * returns zeroed memory or NULL.
 */
#pragma once

#include "base/base.h"

/*
 * These do not count towards mw_memory_in_use: the caller reports the part that it touches to
 * mw_memory_count.
 */
void *mw_memory_map(size_t size);
void *mw_memory_remap(void *start, size_t old_size, size_t size);
void mw_memory_unmap(void *start, size_t size);

/* For the list of mappings itself, which mw_memory_map would call back into. */
void *mw_memory_map_unlisted(size_t size);

/* Keeps the kernel from making all of a mostly untouched range resident as one huge page. */
void mw_memory_mark_sparse(void *start, size_t size);

/* Gives the pages back. They stay mapped, and read as zeros unless the process has locked them. */
void mw_memory_empty(void *start, size_t size);

/* Memory that is never freed. It is 16-byte aligned, and counts towards mw_memory_in_use. */
void *mw_memory_keep(size_t size);

void mw_memory_count(ptrdiff_t bytes);
size_t mw_memory_in_use(void);

/* It is shared only so that snapshot/anchor.h can list it. */
MW_SHARED _Atomic size_t mw_bytes_in_use;
