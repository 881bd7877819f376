#include "snapshot/anchor.h"

#include <gnu/libc-version.h>

#define ADDRESS_OF(name) .name = &(name),

extern void *__curbrk;

/* Not const, so that it is in a writable segment. */
__attribute__((used)) struct mw_anchor mw_anchor = {
    .head = {MW_ANCHOR_MAGIC, &mw_anchor, MW_BUILD, MW_VERSION},
    .heap_page_size = MW_HEAP_PAGE_SIZE,
    .own_start = __ehdr_start,
    .own_end = _end,
    .in_glibc = gnu_get_libc_version,
    .break_end = &__curbrk,
    MW_ANCHORED(ADDRESS_OF)};
