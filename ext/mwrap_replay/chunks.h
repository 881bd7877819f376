/* Reads a trace's file, one chunk at a time. Each function returns NULL or an error message. */
#pragma once

#include "trace/format.h"
#include "trace/zstd.h"

struct mr_chunks {
    int fd;
    struct mw_trace_header header;
    uint64_t offset;
    uint64_t count;
    bool ends_mid_chunk;
    struct mw_zstd zstd;
    void *unpacker;
    uint8_t *packed;
    uint8_t *plain;
};

const char *mr_chunks_open(struct mr_chunks *chunks, int fd);

/* Decompresses the next whole chunk into `plain`. Sets `*length` to 0 at the end of the file. */
const char *mr_chunks_next(struct mr_chunks *chunks, size_t *length);
