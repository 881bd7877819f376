#include "replay.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "no_malloc.h"
#include "scheduler.h"

enum {
    BATCH = 256,
    PAGE = 4096,
    POINTS = 400,
    CALLS_PER_READING = 8192,
    BYTES_PER_READING = 512 * 1024,
};

/* These need no lock: only the thread whose turn it is touches them. */
static struct mr_trace *trace;
static struct {
    uint64_t calls_per_point;
    uint64_t nanoseconds;
    uint64_t clock_cost;
    uint64_t calls_at_reading;
    uint64_t bytes_at_reading;
    uint64_t calls_at_point;
    uint64_t resident;
    uint64_t peak_since_point;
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

/* The private RSS, less what it was at the first call. */
static uint64_t resident_bytes(void)
{
    static int statm = -1;
    static uint64_t baseline;
    char text[128] = "";
    char *rest;

    if (statm < 0)
        statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (pread(statm, text, sizeof(text) - 1, 0) <= 0)
        mr_fail("cannot be replayed: /proc/self/statm cannot be read");
    strtoull(text, &rest, 10);

    uint64_t pages = strtoull(rest, &rest, 10);
    pages -= strtoull(rest, NULL, 10);
    baseline = baseline ? baseline : pages;
    return pages > baseline ? (pages - baseline) * (uint64_t)getpagesize() : 0;
}

static uint64_t nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Reads the RSS if a reading is due, and prints the next point of the graph if that is due. */
static void sample_rss(bool is_last)
{
    const struct mr_totals *totals = &trace->decoder.totals;
    uint64_t bytes = totals->bytes + totals->inherited_bytes;
    bool has_point = is_last || totals->calls - run.calls_at_point >= run.calls_per_point;

    if (!has_point && totals->calls - run.calls_at_reading < CALLS_PER_READING &&
        bytes - run.bytes_at_reading < BYTES_PER_READING)
        return;
    run.calls_at_reading = totals->calls;
    run.bytes_at_reading = bytes;
    run.resident = resident_bytes();
    if (run.resident > trace->decoder.memory_cap)
        mr_fail("needs more memory than the cap on this allocator. Raise --max-memory");
    run.peak_since_point =
        run.resident > run.peak_since_point ? run.resident : run.peak_since_point;
    run.peak = run.resident > run.peak ? run.resident : run.peak;
    if (has_point) {
        mr_print("point %" PRIu64 " %" PRIu64 " %" PRIu64, totals->calls, run.peak_since_point,
                 totals->live_bytes);
        run.calls_at_point = totals->calls;
        run.peak_since_point = 0;
    }
}

/* glibc's memalign rounds an alignment up to a power of two. Other allocators would refuse it. */
static size_t valid_alignment(uint64_t alignment)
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
        void **pointer = &blocks[call->index].pointer;

        if (call->kind == MW_FREE) {
            free(blocks[call->old_index].pointer);
            continue;
        }
        /* realloc to size 0 may free the block, but the trace still refers to it later. */
        *pointer = call->kind == MW_REALLOC
                       ? realloc(blocks[call->old_index].pointer, call->size ? call->size : 1)
                   : call->kind == MW_CALLOC ? calloc(1, call->size)
                   : call->kind == MW_ALIGNED
                       ? memalign(valid_alignment(call->alignment), call->size)
                       : malloc(call->size);
        if (!*pointer && call->size)
            mr_fail("cannot be replayed: the allocator ran out of memory");
        if (call->size - 1 < PAGE)
            ((volatile char *)*pointer)[0] = ((volatile char *)*pointer)[call->size - 1] = 1;
    }
}

/*
 * Times a batch of calls. A block larger than a page is always the last of its batch, so that its
 * pages can be touched here: outside the timing, and before it is freed.
 */
static void make_batch(const struct mr_call *calls, size_t count)
{
    const struct mr_call *last = &calls[count - 1];
    uint64_t started = nanoseconds();

    mr_make_calls(calls, calls + count);

    uint64_t taken = nanoseconds() - started;
    run.nanoseconds += taken > run.clock_cost ? taken - run.clock_cost : 0;
    if (last->size > PAGE) {
        volatile char *block = trace->decoder.blocks.all[last->index].pointer;

        for (uint64_t at = 0; at < last->size; at += PAGE)
            block[at] = 1;
        block[last->size - 1] = 1;
    }
    sample_rss(false);
}

static _Noreturn void finish(void)
{
    sample_rss(true);
    mr_print("result %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, trace->decoder.totals.calls,
             run.nanoseconds, run.peak, run.resident);
    exit(0);
}

/* Each thread's loop: makes calls in batches, and gives up the turn where the trace switches. */
static void run_thread(uint32_t index)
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
        if (call->kind == MW_THREAD && call->index != index) {
            mr_switch_thread(index, call->index, ends, run_thread);
            if (ends)
                return;
        }
    }
}

static uint64_t measure_clock_cost(void)
{
    uint64_t least = UINT64_MAX;

    for (unsigned i = 0; i < 1000; i++) {
        uint64_t started = nanoseconds();
        uint64_t taken = nanoseconds() - started;

        least = taken < least ? taken : least;
    }
    return least;
}

void mr_replay(struct mr_trace *replayed, uint64_t calls)
{
    trace = replayed;
    run.calls_per_point = calls / POINTS + 1;
    run.clock_cost = measure_clock_cost();
    resident_bytes();
    run_thread(0);
    abort();
}
