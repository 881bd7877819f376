/* Turns chunks into calls, and checks each before anything is allocated for it. Start it zeroed. */
#ifndef MR_DECODER_H
#define MR_DECODER_H

#include <stdbool.h>
#include <stddef.h>

#include "blocks.h"
#include "trace/format.h"

enum { MR_MAX_THREADS = 4096 };

struct mr_call {
    enum mw_event_kind kind;
    uint32_t place;     /* among `blocks`, or for MW_THREAD among `threads` */
    uint32_t old_place; /* of what a free or a realloc ends */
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

struct mr_decoder {
    uint64_t memory_cap;
    struct mr_totals totals;
    const char *problem;

    const uint8_t *at[MW_STREAMS];
    const uint8_t *end[MW_STREAMS];
    uint64_t next_block;
    uint64_t last_step;
    bool returns_to_main; /* as each chunk begins, and after a thread ends */

    struct mr_blocks blocks;

    uint64_t threads[MR_MAX_THREADS]; /* the number of each that has not ended; place 0 is main */
    uint32_t thread_places;
    uint32_t thread;
};

/* The bytes must stay until the last call is taken. Blocks may move. False with `problem` set. */
bool mr_decoder_take_chunk(struct mr_decoder *decoder, const uint8_t *bytes, size_t length);

/* False at the chunk's end, or with `problem` set. */
bool mr_decoder_next(struct mr_decoder *decoder, struct mr_call *call);

#endif
