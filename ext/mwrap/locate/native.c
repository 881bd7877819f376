#include "locate/native.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

#include "ledger/sites.h"

enum { CACHE_SIZE = 4096 };

static _Atomic uint32_t cache[CACHE_SIZE];

struct object {
    uintptr_t address;
    const char *path;
    uintptr_t load_bias;
};

#ifdef HAVE__DL_FIND_OBJECT
static void find_object(struct object *object)
{
    struct dl_find_object found;

    if (_dl_find_object((void *)object->address, &found) == 0) {
        object->path = found.dlfo_link_map->l_name;
        object->load_bias = found.dlfo_link_map->l_addr;
    }
}
#else
static int check_object(struct dl_phdr_info *candidate, size_t size, void *argument)
{
    struct object *object = argument;

    (void)size;
    for (unsigned i = 0; i < candidate->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &candidate->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            object->address - (candidate->dlpi_addr + segment->p_vaddr) < segment->p_memsz) {
            object->path = candidate->dlpi_name;
            object->load_bias = candidate->dlpi_addr;
            return 1;
        }
    }
    return 0;
}

/* Not dladdr: its lock is held while constructors run, and they may wait for this thread. */
static void find_object(struct object *object)
{
    dl_iterate_phdr(check_object, object);
}
#endif

/* The object's name is taken now, because it may be unloaded before anyone asks. */
static MW_COLD uint32_t intern_address(uintptr_t address)
{
    struct object object = {.address = address};

    find_object(&object);

    const char *path = object.path && !object.path[0] ? program_invocation_name : object.path;
    return mw_site_intern((struct mw_site_key){
        .file = path ? mw_name_intern(path, strlen(path)) : NULL,
        .address = address,
        .position = (int64_t)(address - object.load_bias),
    });
}

uint32_t mw_native_site(const void *caller)
{
    uintptr_t address = (uintptr_t)caller;
    _Atomic uint32_t *entry = &cache[mw_hash_word(0, address) % CACHE_SIZE];
    uint32_t site = MW_ACQUIRE(*entry);

    if (MW_UNLIKELY(site == MW_SITE_NONE || mw_site(site)->key.address != address)) {
        site = intern_address(address);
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
