/*
 * What Ruby's GC knows of its objects. These need the GVL. But for the first, they allocate
 * nothing, and may be called in the GC and in a hook on new objects.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Only if MW_FEATURE_OBJECTS is on. */
void mw_slots_init(void);

/* Only between the end of marking and the start of sweeping. Call the second after the first. */
bool mw_slot_is_marked(uintptr_t object);
void mw_slots_end_reading_marks(void);

/* For an address in a live heap page, whose slots may have changed size. Ruby tells from 3.4 on. */
bool mw_slot_may_start_at(uintptr_t address);

size_t mw_slot_size(uintptr_t object);

/* The label that names a new object's class, or 0 if there is no room. Suspend the hooks. */
uint32_t mw_slot_class(uintptr_t object);

enum mw_heap_count {
    MW_OBJECTS_MADE,
    MW_OBJECTS_FREED,
    MW_SLOTS,
    MW_SLOTS_MARKED,
    MW_PAGES,
    MW_PAGES_FREED,
    MW_MAJOR_GCS,
    MW_EMPTY_PAGES /* only from Ruby 3.4, whose MW_SLOTS leaves them out */
};

/* MW_PAGES is not for a malloc hook. */
size_t mw_heap_count(enum mw_heap_count which);

/* The most objects that fit without a GC or a new page. */
size_t mw_heap_room(void);
