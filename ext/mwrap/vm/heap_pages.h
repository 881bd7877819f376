/*
 * Tells Ruby's heap pages from other mappings. To align a page, Ruby maps twice its size and then
 * unmaps the head, up to the next boundary.
 */
#pragma once

#include "base/base.h"

/* After a successful mmap at no fixed address. Returns whether it may become a page. */
bool mw_heap_saw_map(uintptr_t start, size_t size, int protection, int flags);

/* Set when this thread has made a page: its next calloc is Ruby's record of it. */
MW_SHARED MW_THREAD_LOCAL bool mw_heap_page_needs_record;

/* Before munmap, after mw_enter. Returns whether that makes a page. */
bool mw_heap_saw_unmap(uintptr_t start, size_t size);
