#include "hooks/objects.h"

struct mw_range mw_object_extent(const struct dl_phdr_info *object)
{
    struct mw_range extent = {UINTPTR_MAX, 0};

    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_LOAD)
            extent = (struct mw_range){MW_MIN(extent.start, start),
                                       MW_MAX(extent.end, start + segment->p_memsz)};
    }
    return extent.end ? extent : (struct mw_range){0};
}

static int take_if_it_holds(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct mw_range *range = argument;
    struct mw_range extent = mw_object_extent(object);

    (void)size;
    if (!mw_range_has(extent, range->start))
        return 0;
    *range = extent;
    return 1;
}

struct mw_range mw_object_range(const void *address)
{
    struct mw_range range = {(uintptr_t)address, (uintptr_t)address};

    dl_iterate_phdr(take_if_it_holds, &range);
    return range;
}
