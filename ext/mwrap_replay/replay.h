/* Makes a trace's calls in their recorded order, each on its own thread's stand-in. */
#ifndef MR_REPLAY_H
#define MR_REPLAY_H

#include "chunks.h"
#include "decoder.h"

struct mr_trace {
    struct mr_chunks chunks;
    struct mr_decoder decoder;
    uint64_t chunk_limit; /* so that every run of a growing trace makes the same calls */
};

/* Gives the decoder the next chunk. False at the end. Any problem so far ends the process. */
bool mr_trace_next_chunk(struct mr_trace *trace);

/* Prints "point" lines as it goes, and then a "result" line, and ends the process. */
_Noreturn void mr_replay(struct mr_trace *trace, uint64_t calls);

#endif
