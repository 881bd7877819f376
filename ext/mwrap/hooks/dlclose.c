/* After dlclose, another library's code may come to lie at the same addresses. */
#include <dlfcn.h>

#include "hooks/guard.h"
#include "hooks/next.h"
#include "locate/native.h"

MW_EXPORT int dlclose(void *handle)
{
    mw_thread_is_ready();

    int result = mw_next.dlclose(handle);
    mw_native_forget_addresses();
    return result;
}
