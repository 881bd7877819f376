#include "vm/heap_pages.h"

#include <sys/mman.h>

#include "ledger/pages.h"
#include "vm/vm.h"

static const size_t page_size = MW_HEAP_PAGE_SIZE;

/* Half of an address is enough to know it by, and thread-local bytes are scarce. 0 for none. */
static MW_THREAD_LOCAL uint32_t candidate;

MW_THREAD_LOCAL bool mw_heap_page_needs_record;

bool mw_heap_saw_map(uintptr_t start, size_t size, int protection, int flags)
{
    bool fits = MW_RUBY_IS_KNOWN && size == 2 * page_size &&
                protection == (PROT_READ | PROT_WRITE) && flags == (MAP_PRIVATE | MAP_ANONYMOUS);

    candidate = fits ? (uint32_t)start | 1 : 0;
    return fits;
}

bool mw_heap_saw_unmap(uintptr_t start, size_t size)
{
    bool makes_page = ((uint32_t)start | 1) == candidate && size == page_size - start % page_size;

    if (MW_LOAD(mw_vm.phase) < MW_VM_STARTING)
        return false;
    if (makes_page)
        mw_page_mapped(start + size, mw_vm_generation());
    else if (size == page_size && start % page_size == 0)
        mw_page_unmapped(start, mw_vm_generation());
    candidate = 0;
    return makes_page;
}
