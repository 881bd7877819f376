#include "vm/heap_pages.h"

#include <sys/mman.h>

#include "ledger/index.h"
#include "ledger/pages.h"
#include "vm/vm.h"

static const size_t page_size = MW_HEAP_PAGE_SIZE;

static MW_THREAD_LOCAL uintptr_t candidate;

bool mw_heap_saw_map(uintptr_t start, size_t size, int protection, int flags)
{
    bool fits = size == 2 * page_size && protection == (PROT_READ | PROT_WRITE) &&
                flags == (MAP_PRIVATE | MAP_ANONYMOUS);

    candidate = fits ? start : 0;
    return fits;
}

void mw_heap_saw_unmap(uintptr_t start, size_t size)
{
    if (MW_LOAD(mw_vm.phase) < MW_VM_STARTING)
        return;
    if (start == candidate && size == page_size - start % page_size)
        mw_page_mapped(start + size, mw_vm_generation());
    else if (size == page_size && start % page_size == 0)
        mw_page_unmapped(start, mw_vm_generation());
    candidate = 0;
}

struct mw_heap_slots mw_heap_page_slots(uintptr_t page)
{
    enum { LEAST_SLOT = 32, LEAST_ADDRESS = 1 << 16 };
    const struct mw_heap_page *record = *(const struct mw_heap_page *const *)page;
    uintptr_t end = page + page_size;
    bool is_pointer = (uintptr_t)record >= LEAST_ADDRESS &&
                      (uintptr_t)record % sizeof(void *) == 0 &&
                      (uintptr_t)record >> MW_ADDRESS_BITS == 0;
    size_t size = is_pointer ? record->slot_size : 0;

    for (size_t i = 0; size >= LEAST_SLOT && i < MW_COUNT(record->words); i++) {
        struct mw_heap_slots slots = {record->words[i], record->words[i] + size * record->slots,
                                      size};

        if (slots.start - page - 1 < 2 * size && end - slots.end < 2 * size)
            return slots;
    }
    return (struct mw_heap_slots){end, end, 0};
}
