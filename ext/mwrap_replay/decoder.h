/* Turns chunks into calls, and checks each before anything is allocated for it. Start it zeroed. */
#ifndef MR_DECODER_H
#define MR_DECODER_H

#include <stdbool.h>
#include <stddef.h>

#include "trace/format.h"

enum { MR_MAX_THREADS = 4096 };

/* A live block. Its place is used again as soon as its free has been decoded. */
struct mr_block {
    uint64_t number;
    uint64_t size;
    void *pointer; /* for whoever makes the calls */
    uint32_t next;
};

struct mr_call {
    enum mw_event_kind kind;
    uint32_t place; /* among `blocks`; a realloc keeps it. For MW_THREAD, among `threads`. */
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

    struct mr_block *blocks; /* place 0 is none */
    uint32_t *buckets;
    uint32_t room;
    uint32_t used;
    uint32_t free_place;

    uint64_t threads[MR_MAX_THREADS]; /* the number of each that has not ended; place 0 is main */
    uint32_t thread_places;
    uint32_t thread;
};

/* The bytes must stay until the last call is taken. False with `problem` set. */
bool mr_decoder_take_chunk(struct mr_decoder *decoder, const uint8_t *bytes, size_t length);

/* False at the chunk's end, or with `problem` set. It may move `blocks`. */
bool mr_decoder_next(struct mr_decoder *decoder, struct mr_call *call);
void mr_decoder_free(struct mr_decoder *decoder);

#endif
