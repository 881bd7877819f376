#include "locate/native.h"

#include <string.h>

#include "base/elf.h"
#include "base/loader_lock.h"
#include "base/settings.h"
#include "ledger/sites.h"

enum { CACHE_SIZE = 4096 };

static _Atomic uint32_t cache[CACHE_SIZE];

static uint32_t build_id_of(const struct dl_phdr_info *object)
{
    char hex[MW_BUILD_ID_ROOM];
    size_t length = 0;

    for (unsigned i = 0; !length && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

        if (segment->p_type == PT_NOTE)
            length =
                mw_elf_build_id(segment, (const char *)(object->dlpi_addr + segment->p_vaddr), hex);
    }
    return length ? mw_name_number(&mw_labels, hex, length) : 0;
}

/*
 * The library's name and build id are saved now, because it may be unloaded before they are
 * reported.
 */
static MW_COLD uint32_t intern_address(uintptr_t address)
{
    struct dl_phdr_info object = mw_elf_find_in_malloc((const void *)address);
    const char *path =
        object.dlpi_name && !object.dlpi_name[0] ? mw_settings.program : object.dlpi_name;
    struct mw_name *file = path ? mw_name_intern(&mw_files, path, strlen(path)) : NULL;
    if (file && !MW_LOAD(file->build_id))
        file->build_id = build_id_of(&object);
    return mw_site_intern(
        (struct mw_site_key){file, address, (int64_t)(address - object.dlpi_addr)});
}

uint32_t mw_native_site(const void *caller)
{
    uintptr_t address = (uintptr_t)caller;
    _Atomic uint32_t *entry = &cache[mw_hash_word(0, address) % CACHE_SIZE];
    uint32_t site = MW_ACQUIRE(*entry);

    if (MW_UNLIKELY(site == MW_SITE_NONE || mw_site(site)->key.address != address)) {
        unsigned refusals = mw_loader_lock_refusals;

        site = intern_address(address);
        if (refusals == mw_loader_lock_refusals)
            MW_PUBLISH(*entry, site);
    }
    return site;
}

void mw_native_forget_addresses(void)
{
    for (unsigned i = 0; i < CACHE_SIZE; i++) {
        if (MW_LOAD(cache[i]))
            MW_STORE(cache[i], MW_SITE_NONE);
    }
}
