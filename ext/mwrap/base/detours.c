#include "base/detours.h"

#include <dlfcn.h>
#include <string.h>

#include "base/elf.h"
#include "base/next.h"

static bool is_own(const struct dl_phdr_info *object)
{
    return mw_is_own_address((const void *)mw_elf_extent(object).start);
}

struct search {
    const char *name;
    bool own;
    uintptr_t found;
};

static int search_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct search *search = argument;

    (void)size;
    if (is_own(object) == search->own)
        search->found = mw_elf_definition(object, search->name);
    return search->found != 0;
}

uintptr_t mw_find_definition(const char *name, bool own)
{
    struct search search = {name, own};

    dl_iterate_phdr(search_object, &search);
    return search.found;
}

struct pass {
    const struct mw_detour *detours;
    size_t count;
    bool sets;
    bool failed;
    const struct dl_phdr_info *object;
    uintptr_t bias; /* what to add to a word to get an address */
};

/* Matches the name as well as the address, because allocators give one function many names. */
static void swap(uintptr_t *word, const char *name, void *argument)
{
    struct pass *pass = argument;

    for (const struct mw_detour *detour = pass->detours; detour < pass->detours + pass->count;
         detour++) {
        uintptr_t from = (pass->sets ? detour->target : detour->hook) - pass->bias;
        uintptr_t to = (pass->sets ? detour->hook : detour->target) - pass->bias;

        if (detour->target && *word == from && strcmp(name, detour->name) == 0) {
            pass->failed |= !mw_elf_overwrite(pass->object, word, from, to);
            return;
        }
    }
}

static int swap_definitions(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct pass *pass = argument;

    (void)size;
    pass->object = object;
    pass->bias = object->dlpi_addr;
    for (size_t i = 0; i < pass->count && !is_own(object); i++)
        mw_elf_each_definition(object, pass->detours[i].name, swap, pass);
    return 0;
}

static int swap_bindings(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct pass *pass = argument;

    (void)size;
    pass->object = object;
    pass->bias = 0;
    if (!is_own(object))
        mw_elf_each_binding(object, swap, pass);
    return 0;
}

bool mw_detours_set_definitions(const struct mw_detour *detours, size_t count)
{
    struct pass pass = {detours, count, true};

    dl_iterate_phdr(swap_definitions, &pass);
    return !pass.failed;
}

static bool swap_all(struct pass pass)
{
    Dl_info unused;

    dl_iterate_phdr(swap_definitions, &pass);
    /*
     * dladdr takes the loader's lock, and so waits for any dlopen that is under way. Libraries
     * loaded after this bind to the changed symbols by themselves.
     */
    dladdr((const void *)swap_all, &unused);
    dl_iterate_phdr(swap_bindings, &pass);
    return !pass.failed;
}

bool mw_detours_set(const struct mw_detour *detours, size_t count)
{
    return swap_all((struct pass){detours, count, true});
}

bool mw_detours_remove(const struct mw_detour *detours, size_t count)
{
    return swap_all((struct pass){detours, count, false});
}
