/* Makes a trace's calls, each on its own thread's stand-in, in the order that they were recorded.
 */
#ifndef MR_REPLAY_H
#define MR_REPLAY_H

#include "chunks.h"
#include "decoder.h"

struct mr_trace {
    struct mr_chunks chunks;
    struct mr_decoder decoder;
    uint64_t chunk_limit; /* so that every run of a growing trace makes the same calls */
};

/* False at the end, or with the decoder's `problem` set. */
bool mr_trace_next(struct mr_trace *trace, struct mr_call *call);

/* Prints "point" lines as it goes, and then a "result" line, and ends the process. */
_Noreturn void mr_replay(struct mr_trace *trace, uint64_t calls);

#endif
