#include "trace/recorder.h"

#include <limits.h>
#include <pthread.h>
#include <unistd.h>

#include "base/guard.h"
#include "base/libc.h"
#include "base/lock.h"
#include "base/memory.h"
#include "trace/trace_file.h"

/* One call adds at most two events, three numbers and a reference. */
enum { MW_STREAM_ROOM = 1 << 20, MW_STREAM_FULL = MW_STREAM_ROOM - 64 };

struct mw_chunk {
    struct mw_chunk_start start;
    uint8_t *streams[MW_STREAMS];
    uint64_t next_block;
    uint64_t last_step; /* the block that the last reference by step led to */
    uint32_t thread;
};

MW_INLINE void mw_chunk_begin(struct mw_chunk *chunk)
{
    chunk->start = (struct mw_chunk_start){chunk->next_block};
    chunk->last_step = chunk->next_block;
    chunk->thread = 0;
}

MW_INLINE void mw_chunk_put(struct mw_chunk *chunk, unsigned stream, uint64_t number)
{
    uint8_t *at = chunk->streams[stream] + chunk->start.lengths[stream];

    MW_ASSERT(chunk->start.lengths[stream] < MW_STREAM_ROOM - 10);
    for (; number > 0x7f; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    chunk->start.lengths[stream] = (uint32_t)(at - chunk->streams[stream]);
}

/*
 * Refers to a block by its age if it is young, and else by a step from the last old one. Both are
 * small numbers, because a block is freed either soon after it was made, or by a sweep, near the
 * one before it.
 */
MW_INLINE void mw_chunk_refer(struct mw_chunk *chunk, enum mw_event_kind kind, uint64_t block)
{
    enum { YOUNG = 64 };
    uint64_t age = chunk->next_block - block;
    uint64_t step = block - chunk->last_step;

    if (age < YOUNG) {
        mw_chunk_put(chunk, MW_KINDS, kind);
        mw_chunk_put(chunk, MW_REFERENCES, age);
    } else {
        mw_chunk_put(chunk, MW_KINDS, kind + MW_BY_STEP);
        mw_chunk_put(chunk, MW_REFERENCES, step << 1 ^ -(step >> 63));
        chunk->last_step = block;
    }
}

MW_INLINE bool mw_chunk_is_full(const struct mw_chunk *chunk)
{
    const uint32_t *lengths = chunk->start.lengths;

    return MW_MAX(lengths[MW_KINDS], MW_MAX(lengths[MW_NUMBERS], lengths[MW_REFERENCES])) >
           MW_STREAM_FULL;
}

/* Chunks start small, so that a process that is killed early leaves something. */
enum { FIRST_CHUNK_EVENTS = 4096, MOST_CHUNK_EVENTS = 128 * 1024 };

_Atomic bool mw_is_tracing;

static struct mw_lock lock;
static struct mw_chunk chunk;
static uint32_t chunk_events;
static uint32_t epoch;        /* of the process whose trace this is */
static uint32_t thread_count; /* the main thread is 0 */
static _Atomic uint32_t missed_calls;
static pthread_key_t thread_end_key;

/* "used" keeps clang from splitting it into padded parts, which take more thread-local space. */
static __attribute__((used)) MW_THREAD_LOCAL struct {
    uint32_t number;
    uint32_t epoch; /* the fork epoch in which it got the number */
    const void *last_freed;
    enum { OUTSIDE, RECORDING, WRITING } state : 8;
    uint8_t hooks_state;
    uint8_t destructor_calls;
} thread;

static void end(enum mw_trace_ending ending)
{
    if (!atomic_exchange(&mw_is_tracing, false))
        return;
    thread.state = WRITING;
    mw_trace_file_end(ending);
    mw_serials_drain(NULL);
}

static void flush(void)
{
    thread.state = WRITING;
    chunk.start.missed_calls = atomic_exchange(&missed_calls, 0);

    enum mw_trace_ending ending = mw_trace_file_add(&chunk.start, chunk.streams);
    mw_chunk_begin(&chunk);
    chunk_events = MW_MIN(2 * chunk_events, MOST_CHUNK_EVENTS);
    if (ending != MW_TRACE_OPEN)
        end(ending);
    thread.state = RECORDING;
}

static void flush_if_due(void)
{
    if (MW_LIKELY(chunk.start.lengths[MW_KINDS] < chunk_events && !mw_chunk_is_full(&chunk)) ||
        !mw_is_tracing)
        return;
    if (mw_trace_file_is_prepared())
        flush();
    else if (mw_chunk_is_full(&chunk))
        end(MW_TRACE_NO_MEMORY);
}

static void number_block(const void *block, size_t size)
{
    mw_chunk_put(&chunk, MW_NUMBERS, size);
    if (!mw_serials_put((struct mw_map_entry){(uintptr_t)block, chunk.next_block++, size}))
        end(MW_TRACE_NO_MEMORY);
}

static void inherit(struct mw_map_entry serial)
{
    if (!mw_is_tracing)
        return;
    mw_chunk_put(&chunk, MW_KINDS, MW_INHERITED);
    number_block((const void *)serial.address, serial.size);
    flush_if_due();
}

/* A child's trace begins with the blocks that it inherited, so that it can be replayed alone. */
static MW_COLD void begin_trace(void)
{
    epoch = MW_LOAD(mw_fork_epoch);
    chunk_events = FIRST_CHUNK_EVENTS;
    chunk.next_block = 1;
    thread_count = 0;
    missed_calls = 0;
    mw_chunk_begin(&chunk);
    mw_trace_file_forget();
    mw_serials_drain(inherit);
}

static void leave(void)
{
    flush_if_due();
    mw_unlock(&lock);
    mw_resume_hooks(thread.hooks_state);
    MW_IN_ORDER();
    thread.state = OUTSIDE;
}

static bool enter(void)
{
    if (!MW_LOAD(mw_is_tracing))
        return false;
    if (thread.state != OUTSIDE) {
        missed_calls += thread.state == RECORDING; /* the call came from a signal handler */
        return false;
    }
    /*
     * A busy thread has probed already, and an overflow in a deeper probe would leave it busy for
     * ever.
     */
    if (mw_thread_state != MW_THREAD_BUSY)
        mw_probe_stack();
    thread.state = RECORDING;
    MW_IN_ORDER();
    thread.hooks_state = mw_thread_state;
    mw_thread_state = MW_THREAD_BUSY;
    MW_IN_ORDER();

    uint32_t current_epoch = mw_fork_current_epoch();
    mw_lock(&lock);
    if (MW_UNLIKELY(epoch != current_epoch))
        begin_trace();
    if (mw_is_tracing)
        return true;
    leave();
    return false;
}

static void name_thread(void)
{
    if (MW_UNLIKELY(thread.epoch != epoch)) {
        thread.epoch = epoch;
        thread.number = mw_thread_id() == getpid() ? 0 : ++thread_count;
        if (thread.number)
            pthread_setspecific(thread_end_key, &thread_end_key);
    }
    if (MW_UNLIKELY(chunk.thread != thread.number)) {
        chunk.thread = thread.number;
        mw_chunk_put(&chunk, MW_KINDS, MW_THREAD);
        mw_chunk_put(&chunk, MW_NUMBERS, thread.number);
    }
}

/*
 * A key destructor that registers itself again, so as to run after the other destructors. Any calls
 * after that are recorded as the main thread's.
 */
static void on_thread_end(void *value)
{
    if (++thread.destructor_calls < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(thread_end_key, value);
    } else if (enter()) {
        name_thread();
        if (thread.number)
            mw_chunk_put(&chunk, MW_KINDS, MW_THREAD_END);
        chunk.thread = thread.number = 0;
        leave();
    }
}

bool mw_recorder_start(void)
{
    uint8_t *streams = mw_memory_map((size_t)MW_STREAMS * MW_STREAM_ROOM);

    for (unsigned i = 0; streams && i < MW_STREAMS; i++)
        chunk.streams[i] = streams + (size_t)i * MW_STREAM_ROOM;
    mw_is_tracing = streams && pthread_key_create(&thread_end_key, on_thread_end) == 0;
    return mw_is_tracing;
}

void mw_recorder_skip_own_calls(void)
{
    if (mw_is_tracing && !mw_trace_file_is_prepared())
        thread.state = WRITING;
}

void mw_recorder_prepare(void)
{
    thread.state = WRITING;
    if (!mw_is_tracing)
        mw_trace_file_end(MW_TRACE_NO_MEMORY);
    else if (!mw_trace_file_prepare())
        mw_is_tracing = false;
    thread.state = OUTSIDE;
}

static void add_allocation(enum mw_event_kind kind, const void *block, size_t size,
                           size_t alignment)
{
    name_thread();
    mw_chunk_put(&chunk, MW_KINDS, kind);
    number_block(block, size);
    if (kind == MW_ALIGNED)
        mw_chunk_put(&chunk, MW_NUMBERS, alignment);
}

static void add_free(struct mw_map_entry serial)
{
    name_thread();
    mw_chunk_refer(&chunk, MW_FREE, serial.number);
}

void mw_record_allocation(enum mw_event_kind kind, const void *block, size_t size, size_t alignment)
{
    if (!block || !enter())
        return;
    add_allocation(kind, block, size, alignment);
    leave();
}

void mw_record_free(const void *block)
{
    if (!block || !enter())
        return;

    struct mw_map_entry serial = mw_serials_take((uintptr_t)block);
    if (serial.number)
        add_free(serial);
    else /* an allocator's operator delete may go on to call free */
        chunk.start.foreign_frees += block != thread.last_freed;
    thread.last_freed = block;
    leave();
}

struct mw_map_entry mw_record_realloc_begin(const void *block)
{
    struct mw_map_entry old = {0};

    if (block && enter()) {
        old = mw_serials_take((uintptr_t)block);
        chunk.start.foreign_frees += !old.number;
        leave();
    }
    return old;
}

void mw_record_realloc_end(struct mw_map_entry old, const void *moved, size_t size)
{
    if (!old.number) {
        mw_record_allocation(MW_MALLOC, moved, size, 0);
    } else if (enter()) {
        if (moved) {
            name_thread();
            mw_chunk_refer(&chunk, MW_REALLOC, old.number);
            number_block(moved, size);
        } else if (size == 0) {
            add_free(old);
        } else if (!mw_serials_put(old)) {
            end(MW_TRACE_NO_MEMORY);
        }
        leave();
    }
}

void mw_record_new(const void *block, size_t size, size_t alignment)
{
    if (!block || !enter())
        return;

    struct mw_map_entry known = mw_serials_take((uintptr_t)block);
    if (known.number)
        mw_serials_put(known);
    else
        add_allocation(alignment ? MW_ALIGNED : MW_MALLOC, block, size, alignment);
    leave();
}

void mw_recorder_flush(void)
{
    if (!enter())
        return;
    if (chunk.start.lengths[MW_KINDS] && mw_trace_file_is_prepared())
        flush();
    leave();
}

bool mw_recorder_finish(void)
{
    if (!mw_trace_file_is_prepared() || !enter())
        return false;
    flush();

    bool is_whole = mw_is_tracing;
    end(MW_TRACE_EXITED);
    leave();
    return is_whole;
}
