/* Decodes chunks into calls, and rejects any call that would be unsafe to make. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "blocks.h"
#include "trace/format.h"

enum { MR_MAX_THREADS = 4096 };

struct mr_call {
    enum mw_event_kind kind;
    uint32_t index;     /* in `blocks`, or for MW_THREAD in `threads` */
    uint32_t old_index; /* of the block that a free or a realloc releases */
    uint64_t size;
    uint64_t alignment;
};

struct mr_totals {
    uint64_t calls;
    uint64_t allocations; /* a realloc is one call, one allocation and one free */
    uint64_t frees;
    uint64_t bytes;
    uint64_t inherited_blocks;
    uint64_t inherited_bytes;
    uint64_t live_blocks;
    uint64_t live_bytes;
    uint64_t peak_bytes;
    uint64_t threads; /* besides the main one */
    uint64_t foreign_frees;
    uint64_t missed_calls;
};

/* Zero it, and set `memory_cap`, before the first chunk. */
struct mr_decoder {
    uint64_t memory_cap;
    struct mr_totals totals;
    const char *problem;

    const uint8_t *at[MW_STREAMS];
    const uint8_t *end[MW_STREAMS];
    uint64_t next_block;
    uint64_t last_step;   /* the block that the last MW_BY_STEP reference named */
    bool returns_to_main; /* set at the start of a chunk, and when a thread ends */

    struct mr_blocks blocks;

    uint64_t threads[MR_MAX_THREADS]; /* each live thread's number; index 0 is the main one */
    uint32_t last_thread_index;
    uint32_t thread;
};

/*
 * Starts on a chunk, whose bytes must stay valid until its last call is decoded. Block indexes may
 * change. Returns false after setting `problem`.
 */
bool mr_decoder_take_chunk(struct mr_decoder *decoder, const uint8_t *bytes, size_t length);

/* Returns false at the end of the chunk, or after setting `problem`. */
bool mr_decoder_next(struct mr_decoder *decoder, struct mr_call *call);
