#include "vm/heap_pages.h"

#include <sys/mman.h>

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
