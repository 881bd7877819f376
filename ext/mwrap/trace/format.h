/*
 * Version 1 of the format of a trace, which the replayer shares. A trace holds one process's malloc
 * calls, in one order across all its threads, with no addresses, contents, stacks or times. It is
 * named PID-STARTED.mwtrace, and a fork or an exec begins a new one. Integers are little-endian.
 *
 * The file starts with a mw_trace_header, whose texts are padded with NULs. `started` is in
 * milliseconds since 1970. The header is written again when the trace ends, and nothing else is
 * ever rewritten. JSON calls the endings open, exited, limit, write_failed and no_memory.
 *
 * Chunks follow to the end of the file, and a reader ignores a last one that is not whole. Each is
 * a mw_chunk_header, and one zstd frame with a checksum that unpacks alone. The first chunk has
 * 4,096 events, and each has twice as many as the last, up to 131,072. A Ruby process also writes
 * what it has every second.
 *
 * Unpacked, a chunk is a mw_chunk_start and three streams. `next_block` is the number that its
 * first new block gets, which exposes a missing chunk. `foreign_frees` were left out because the
 * trace had not seen their blocks, and `missed_calls` because a signal handler made them inside the
 * recorder.
 *
 * Each byte of the first stream is an event's kind. The event takes its sizes and numbers from the
 * second stream, and its block from the third, as LEB128. New blocks are numbered from 1. A block
 * is given by its age, which is the next block's number less its own. With MW_BY_STEP it is given
 * as a zigzag-coded step, and the first step of a chunk is from `next_block`.
 *
 * MW_MALLOC also stands for `new` and a realloc of NULL, and MW_FREE for `delete` and a realloc to
 * 0 that frees. MW_CALLOC has the whole size. MW_INHERITED events are the blocks that a fork was
 * born with, and come first, oldest first. Calls that fail, and free(NULL), are not events.
 *
 * The events after MW_THREAD are that thread's. The main thread is 0, and others are numbered from
 * 1 as they first appear. Thread 0 is current at the start of each chunk, and after a thread ends.
 */
#pragma once

#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "these structs are the file's bytes");

#define MW_TRACE_MAGIC "mwrap trace "
#define MW_TRACE_FIRST_LINE MW_TRACE_MAGIC "1\n"

enum mw_trace_ending {
    MW_TRACE_OPEN, /* still being written, or the process was killed or exec'ed */
    MW_TRACE_EXITED,
    MW_TRACE_AT_LIMIT,
    MW_TRACE_WRITE_FAILED,
    MW_TRACE_NO_MEMORY,
};

struct mw_trace_header {
    char first_line[16];
    uint32_t ending;
    uint32_t pid;
    uint64_t started;
    uint64_t chunks; /* once it has ended */
    char program[88];
};

/* Before each chunk's zstd frame. */
struct mw_chunk_header {
    uint32_t packed_length;
    uint32_t length;
};

enum { MW_KINDS, MW_NUMBERS, MW_REFERENCES, MW_STREAMS };

/* What a frame starts with. The streams follow. */
struct mw_chunk_start {
    uint64_t next_block;
    uint32_t lengths[MW_STREAMS];
    uint32_t foreign_frees;
    uint32_t missed_calls;
    uint32_t reserved;
};

enum { MW_MAX_CHUNK = 4 << 20 };

enum mw_event_kind {
    MW_MALLOC,     /* size */
    MW_CALLOC,     /* size */
    MW_ALIGNED,    /* size, alignment */
    MW_REALLOC,    /* size; the old block */
    MW_FREE,       /* the block */
    MW_INHERITED,  /* size */
    MW_THREAD,     /* its number */
    MW_THREAD_END, /* of the current one */
    /*
     * Added to a kind whose block is given as a step from the last block given that way, instead of
     * by its age.
     */
    MW_BY_STEP = 16,
};
