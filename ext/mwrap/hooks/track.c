#include "hooks/track.h"

#include "vm/heap_pages.h"
#include "vm/preexisting_threads.h"

/*
 * A thread's first calls are checked for a Ractor, which must be noticed long before one of its
 * blocks happens to be sampled.
 */
enum { CALLS_CHECKED_FOR_RACTOR = 64 };

static MW_THREAD_LOCAL uint8_t first_calls;

MW_INLINE bool is_sample(size_t size, const void *caller)
{
    bool ends_part = mw_sample_gap && size >= mw_sample_gap;
    bool taken = mw_sample_takes(size);

    /*
     * Until Ruby is ready to boot mwrap, no call may be skipped, because each must check for that.
     */
    if (MW_UNLIKELY(MW_LOAD(mw_vm.phase) == MW_VM_STARTING)) {
        mw_sample_gap = 0;
        mw_vm_boot_when_ready();
    }
    if (MW_UNLIKELY(first_calls < CALLS_CHECKED_FOR_RACTOR)) {
        first_calls++;
        mw_sample_gap = 0;
        mw_vm_look_for_ractor();
    }
    mw_thread_confirm_if_ruby_calls(caller);
    /* The call stands for the bytes that were passed over. */
    if (taken || ends_part)
        mw_bytes_until_toss -= (uint32_t)MW_MIN(mw_sample_interval, mw_bytes_until_toss);
    return taken;
}

struct mw_origin mw_locate_sample(size_t size, const void *caller)
{
    return is_sample(size, caller) ? mw_locate_slowly(caller)
                                   : (struct mw_origin){MW_NOT_SAMPLED, 0};
}

void *mw_track(void *block, size_t size, const void *caller)
{
    return mw_track_inline(block, size, caller);
}

void *mw_track_page_record(void *block, size_t size, const void *caller)
{
    mw_heap_page_needs_record = false;
    if (block && (!mw_sample_interval || is_sample(size, caller)))
        mw_record_block(block, size, mw_locate_in_ruby_itself(caller));
    mw_leave();
    return block;
}

void mw_track_free(void *block)
{
    if (block && !mw_sample_rules_out((uintptr_t)block))
        mw_track_free_inline(block);
}
