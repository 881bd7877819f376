/* The layout of a *.mwtrace, which the replayer shares. docs/trace-format.md describes it. */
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
