/*
 * Tells Ruby's heap pages from other mappings. To align a page, Ruby maps twice its size and
 * then unmaps the head, up to the next boundary.
 */
#ifndef MW_VM_HEAP_PAGES_H
#define MW_VM_HEAP_PAGES_H

#include "base/base.h"

/* After a successful mmap at no fixed address. Returns whether it may become a page. */
bool mw_heap_saw_map(uintptr_t start, size_t size, int protection, int flags);

/* Before munmap, after mw_enter. */
void mw_heap_saw_unmap(uintptr_t start, size_t size);

struct mw_heap_slots {
    uintptr_t start;
    uintptr_t end;
    size_t size;
};

/*
 * Where a page's objects lie. If the page is not as expected, it has no slots and `start` is its
 * end. For a copy of the process, where a stray read does no harm.
 */
struct mw_heap_slots mw_heap_page_slots(uintptr_t page);

static inline bool mw_heap_slot_is_free(uintptr_t slot)
{
    return *(const uintptr_t *)slot == 0;
}

#endif
