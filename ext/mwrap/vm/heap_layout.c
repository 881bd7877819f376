/* These call nothing of Ruby's, and hold for each Ruby that mwrap knows, so they can read a core.
 */
#include "vm/layout.h"
#include "vm/ruby_api.h"

struct mw_heap_slots mw_heap_page_slots(struct mw_range page, const struct mw_heap_page *record)
{
    enum { LEAST_SLOT = 40 };
    size_t size = record->slot_size % sizeof(void *) ? 0 : record->slot_size;

    for (size_t i = 0; size >= LEAST_SLOT && i < MW_COUNT(record->words); i++) {
        struct mw_heap_slots slots = {record->words[i], record->words[i] + size * record->slots,
                                      size};

        if (slots.start - page.start - 1 < 2 * size && page.end - slots.end < 2 * size &&
            slots.start % sizeof(void *) == 0)
            return slots;
    }
    return (struct mw_heap_slots){page.end, page.end, 0};
}

bool mw_heap_slot_has_contents(const void *slot, struct mw_range *buffer)
{
    const struct RString *string = slot;
    const struct RArray *array = slot;
    VALUE flags = ((const struct RBasic *)slot)->flags;
    bool is_string = (flags & RUBY_T_MASK) == RUBY_T_STRING;
    bool is_array = (flags & RUBY_T_MASK) == RUBY_T_ARRAY;
    uintptr_t start = 0;
    size_t size = 0;

    if (is_string && flags & RSTRING_NOEMBED) {
        start = (uintptr_t)string->as.heap.ptr;
        size = (size_t)string->as.heap.aux.capa + 1;
    } else if (is_array && !(flags & RARRAY_EMBED_FLAG)) {
        start = (uintptr_t)array->as.heap.ptr;
        size = (size_t)array->as.heap.aux.capa * sizeof(VALUE);
    }
    *buffer = (struct mw_range){start, start + size};
    return is_string || is_array;
}
