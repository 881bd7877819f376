#include "hooks/exports.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base.h"

static int find_protection(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                   (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return 0;
}

void mw_withdraw_export(const void *function)
{
    size_t page_size = (size_t)getpagesize();
    ElfW(Sym) *symbol = NULL;
    Dl_info found;

    if (!dladdr1(function, &found, (void **)&symbol, RTLD_DL_SYMENT) || found.dli_saddr != function)
        return;

    ElfW(Addr) *value = &symbol->st_value;
    char *page = (char *)value - (uintptr_t)value % page_size;
    int protection = dl_iterate_phdr(find_protection, value);
    if (protection && mprotect(page, page_size, protection | PROT_WRITE) == 0) {
        *value = 0; /* the loader passes over a symbol with no value */
        mprotect(page, page_size, protection);
    }
}
