/*
 * After dlclose, another library may be loaded at the same addresses, so cached addresses must be
 * dropped.
 */
#include <dlfcn.h>
#include <link.h>

#include "base/next.h"
#include "hooks/enter.h"
#include "locate/native.h"
#include "locate/unwind.h"

static int read_unloads(struct dl_phdr_info *object, size_t size, void *unloads)
{
    (void)size;
    *(unsigned long long *)unloads = object->dlpi_subs;
    return 1;
}

static unsigned long long count_unloads(void)
{
    unsigned long long unloads = 0;

    dl_iterate_phdr(read_unloads, &unloads);
    return unloads;
}

MW_EXPORT int dlclose(void *handle)
{
    mw_thread_is_ready();

    unsigned long long unloads = count_unloads();
    int result = mw_next.dlclose(handle);
    if (count_unloads() != unloads) {
        mw_native_forget_addresses();
        mw_unwind_forget_addresses();
    }
    return result;
}
