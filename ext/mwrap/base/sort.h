#pragma once

#include <string.h>

#include "base/base.h"

typedef bool mw_order(const void *first, const void *second);

/* Shell sort, because qsort calls malloc. `spare` is room for one item. */
MW_INLINE void mw_sort(void *items, size_t count, size_t size, void *spare, mw_order *precedes)
{
    char *bytes = items;

    for (size_t gap = count; gap > 1;) {
        gap = gap / 3 + 1;
        for (size_t i = gap; i < count; i++) {
            size_t place = i;

            memcpy(spare, bytes + i * size, size);
            for (; place >= gap && precedes(spare, bytes + (place - gap) * size); place -= gap)
                memcpy(bytes + place * size, bytes + (place - gap) * size, size);
            memcpy(bytes + place * size, spare, size);
        }
    }
}
