/* After dlclose, another library's code may come to lie at the same addresses. */
#include <dlfcn.h>

#include "hooks/next.h"
#include "locate/native.h"

MW_EXPORT int dlclose(void *handle)
{
    static _Atomic(void *) known;
    int (*next)(void *) = mw_next_function(&known, "dlclose", NULL);
    int result = next(handle);

    mw_native_forget_addresses();
    return result;
}
