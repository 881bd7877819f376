/*
 * Tells Ruby's heap pages from other mappings. To align a page, Ruby maps twice its size and then
 * unmaps the head, up to the next boundary.
 */
#pragma once

#include "base/base.h"

/* After a successful mmap at no fixed address. Returns whether it may become a page. */
bool mw_heap_saw_map(uintptr_t start, size_t size, int protection, int flags);

/* Before munmap, after mw_enter. */
void mw_heap_saw_unmap(uintptr_t start, size_t size);
