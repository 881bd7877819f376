#include "hooks/track.h"

void *mw_track(void *block, size_t size, const void *caller)
{
    return mw_track_inline(block, size, caller);
}

void mw_forget(void *block)
{
    if (block)
        mw_forget_inline(block);
}
