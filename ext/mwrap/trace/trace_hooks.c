#include "trace/trace_hooks.h"

#include <unistd.h>

#include "base/fork.h"
#include "base/next.h"
#include "base/own_thread.h"
#include "trace/recorder.h"

static struct mw_next plain;

static void *recorded(enum mw_event_kind kind, void *block, size_t size, size_t alignment)
{
    mw_record_allocation(kind, block, size, alignment);
    return block;
}

static void *traced_malloc(size_t size)
{
    return recorded(MW_MALLOC, plain.malloc(size), size, 0);
}

static void *traced_calloc(size_t count, size_t size)
{
    return recorded(MW_CALLOC, plain.calloc(count, size), count * size, 0);
}

static void traced_free(void *block)
{
    mw_record_free(block);
    plain.free(block);
}

static void *traced_realloc(void *block, size_t size)
{
    struct mw_map_entry old = mw_record_realloc_begin(block);
    void *moved = plain.realloc(block, size);

    mw_record_realloc_end(old, moved, size);
    return moved;
}

static int traced_posix_memalign(void **block, size_t alignment, size_t size)
{
    int error = plain.posix_memalign(block, alignment, size);

    recorded(MW_ALIGNED, error ? NULL : *block, size, alignment);
    return error;
}

static void *traced_aligned_alloc(size_t alignment, size_t size)
{
    return recorded(MW_ALIGNED, plain.aligned_alloc(alignment, size), size, alignment);
}

static void *traced_memalign(size_t alignment, size_t size)
{
    return recorded(MW_ALIGNED, plain.memalign(alignment, size), size, alignment);
}

static void *traced_valloc(size_t size)
{
    return recorded(MW_ALIGNED, plain.valloc(size), size, (size_t)getpagesize());
}

void mw_trace_hooks_install(void)
{
    if (!mw_recorder_start())
        return;
    plain = mw_next;
    mw_next.malloc = traced_malloc;
    mw_next.calloc = traced_calloc;
    mw_next.free = traced_free;
    mw_next.realloc = traced_realloc;
    mw_next.posix_memalign = traced_posix_memalign;
    mw_next.aligned_alloc = traced_aligned_alloc;
    mw_next.memalign = traced_memalign;
    mw_next.valloc = traced_valloc;
}

static void flush_each_second(void)
{
    while (mw_is_tracing) {
        sleep(1);
        mw_recorder_flush();
    }
}

void mw_trace_start_flusher(void)
{
    static mw_process started_in;

    if (mw_is_tracing && started_in != mw_this_process() &&
        mw_own_thread_start(NULL, flush_each_second) == 0)
        started_in = mw_this_process();
}
