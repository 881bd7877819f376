#include "replay.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>

#include "baton.h"
#include "gauge.h"

enum {
    BATCH = 256,
    PAGE = 4096,
    POINTS = 400,
    CALLS_PER_READING = 8192,
    BYTES_PER_READING = 512 * 1024,
};

/* Only the thread that has the baton touches these. */
static struct mr_trace *trace;
static struct {
    uint64_t calls_per_point;
    uint64_t nanoseconds;
    uint64_t clock_cost;
    uint64_t calls_at_reading;
    uint64_t bytes_at_reading;
    uint64_t calls_at_point;
    uint64_t resident;
    uint64_t most_since_point;
    uint64_t peak;
} run;

bool mr_trace_next_chunk(struct mr_trace *from)
{
    size_t length = 0;

    if (!from->decoder.problem && from->chunks.count < from->chunk_limit)
        from->decoder.problem = mr_chunks_next(&from->chunks, &length);
    if (length)
        mr_decoder_take_chunk(&from->decoder, from->chunks.plain, length);
    if (from->decoder.problem)
        mr_fail(from->decoder.problem);
    return length > 0;
}

static void read_memory(bool is_last)
{
    const struct mr_totals *totals = &trace->decoder.totals;
    uint64_t bytes = totals->bytes + totals->inherited_bytes;
    bool has_point = is_last || totals->calls - run.calls_at_point >= run.calls_per_point;

    if (!has_point && totals->calls - run.calls_at_reading < CALLS_PER_READING &&
        bytes - run.bytes_at_reading < BYTES_PER_READING)
        return;
    run.calls_at_reading = totals->calls;
    run.bytes_at_reading = bytes;
    run.resident = mr_resident_bytes();
    if (run.resident > trace->decoder.memory_cap)
        mr_fail("needs more memory than the cap on this allocator. Raise --max-memory");
    run.most_since_point =
        run.resident > run.most_since_point ? run.resident : run.most_since_point;
    run.peak = run.resident > run.peak ? run.resident : run.peak;
    if (has_point) {
        mr_print("point %" PRIu64 " %" PRIu64 " %" PRIu64, totals->calls, run.most_since_point,
                 totals->live_bytes);
        run.calls_at_point = totals->calls;
        run.most_since_point = 0;
    }
}

/* glibc's memalign rounds up what other allocators refuse. */
static size_t usable(uint64_t alignment)
{
    size_t power = sizeof(void *);

    while (power < alignment)
        power *= 2;
    return power;
}

/* Exported, so that a profiler of the replay can tell these calls from the replayer's own. */
__attribute__((noinline)) void mr_make_calls(const struct mr_call *call, const struct mr_call *end);

void mr_make_calls(const struct mr_call *call, const struct mr_call *end)
{
    for (struct mr_block *blocks = trace->decoder.blocks.all; call < end; call++) {
        void **pointer = &blocks[call->place].pointer;

        if (call->kind == MW_FREE) {
            free(blocks[call->old_place].pointer);
            continue;
        }
        /* With a size of 0, some allocators would free the block, and the trace goes on with it. */
        *pointer = call->kind == MW_REALLOC
                       ? realloc(blocks[call->old_place].pointer, call->size ? call->size : 1)
                   : call->kind == MW_CALLOC  ? calloc(1, call->size)
                   : call->kind == MW_ALIGNED ? memalign(usable(call->alignment), call->size)
                                              : malloc(call->size);
        if (!*pointer && call->size)
            mr_fail("cannot be replayed: the allocator ran out of memory");
        if (call->size - 1 < PAGE)
            ((volatile char *)*pointer)[0] = ((volatile char *)*pointer)[call->size - 1] = 1;
    }
}

/* A large block ends its batch, so that it is touched off the clock and before it is freed. */
static void make_batch(const struct mr_call *calls, size_t count)
{
    const struct mr_call *last = &calls[count - 1];
    uint64_t started = mr_nanoseconds();

    mr_make_calls(calls, calls + count);

    uint64_t taken = mr_nanoseconds() - started;
    run.nanoseconds += taken > run.clock_cost ? taken - run.clock_cost : 0;
    if (last->size > PAGE) {
        volatile char *block = trace->decoder.blocks.all[last->place].pointer;

        for (uint64_t at = 0; at < last->size; at += PAGE)
            block[at] = 1;
        block[last->size - 1] = 1;
    }
    read_memory(false);
}

static _Noreturn void finish(void)
{
    read_memory(true);
    mr_print("result %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, trace->decoder.totals.calls,
             run.nanoseconds, run.peak, run.resident);
    exit(0);
}

static void take_turns(uint32_t place)
{
    struct mr_call calls[BATCH];
    bool ends = false;

    for (size_t count = 0;;) {
        struct mr_call *call = &calls[count];
        bool has_more = mr_decoder_next(&trace->decoder, call);
        bool is_call = has_more && call->kind < MW_THREAD;

        count += is_call;
        if (is_call && count < BATCH && call->size <= PAGE)
            continue;
        if (count > 0)
            make_batch(calls, count);
        count = 0;
        if (!has_more && !mr_trace_next_chunk(trace))
            finish();
        if (!has_more)
            continue;
        ends |= call->kind == MW_THREAD_END;
        if (call->kind == MW_THREAD && call->place != place) {
            mr_baton_pass(place, call->place, ends, take_turns);
            if (ends)
                return;
        }
    }
}

static uint64_t measure_clock(void)
{
    uint64_t least = UINT64_MAX;

    for (unsigned i = 0; i < 1000; i++) {
        uint64_t started = mr_nanoseconds();
        uint64_t taken = mr_nanoseconds() - started;

        least = taken < least ? taken : least;
    }
    return least;
}

void mr_replay(struct mr_trace *replayed, uint64_t calls)
{
    trace = replayed;
    run.calls_per_point = calls / POINTS + 1;
    run.clock_cost = measure_clock();
    mr_resident_bytes();
    take_turns(0);
    abort();
}
