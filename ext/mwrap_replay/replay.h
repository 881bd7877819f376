/* Makes a trace's calls in their recorded order, with one thread for each recorded thread. */
#pragma once

#include "chunks.h"
#include "decoder.h"

struct mr_trace {
    struct mr_chunks chunks;
    struct mr_decoder decoder;
    uint64_t chunk_limit; /* fixed, because a trace may still grow between runs */
};

/* Gives the decoder the next chunk, or returns false at the end. Exits on any error so far. */
bool mr_trace_next_chunk(struct mr_trace *trace);

/* Prints "point" lines as it goes and a "result" line at the end, and then exits. */
_Noreturn void mr_replay(struct mr_trace *trace, uint64_t calls);
