/* Reads one of Ruby's heap pages, in the scan's copy or in a core. */
#pragma once

#include "ledger/index.h"
#include "space/address_space.h"
#include "vm/layout.h"

/* The record that the page's first word points to. It is all zero if that word is no pointer. */
static inline struct mw_heap_page mw_view_page_record(uintptr_t page)
{
    enum { LEAST_ADDRESS = 1 << 16 };
    uintptr_t record = *(const uintptr_t *)mw_view(page, sizeof(record));

    if (record < LEAST_ADDRESS || record % sizeof(void *) || record >> MW_ADDRESS_BITS)
        return (struct mw_heap_page){0};
    return *(const struct mw_heap_page *)mw_view(record, sizeof(struct mw_heap_page));
}

static inline struct mw_heap_slots mw_view_slots(uintptr_t page, size_t page_size)
{
    struct mw_heap_page record = mw_view_page_record(page);

    return mw_heap_page_slots((struct mw_range){page, page + page_size}, &record);
}
