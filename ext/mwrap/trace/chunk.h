/* The chunk that is being filled. It needs the trace's lock. */
#ifndef MW_TRACE_CHUNK_H
#define MW_TRACE_CHUNK_H

#include "base/base.h"
#include "trace/format.h"

/* One call adds at most two events, three numbers and a reference. */
enum { MW_STREAM_ROOM = 1 << 20, MW_STREAM_FULL = MW_STREAM_ROOM - 64 };

struct mw_chunk {
    struct mw_chunk_start start;
    uint8_t *streams[MW_STREAMS];
    uint64_t next_block;
    uint64_t last_step; /* the block that the last reference by step led to */
    uint32_t thread;
};

MW_INLINE void mw_chunk_begin(struct mw_chunk *chunk)
{
    chunk->start = (struct mw_chunk_start){chunk->next_block};
    chunk->last_step = chunk->next_block;
    chunk->thread = 0;
}

MW_INLINE void mw_chunk_put(struct mw_chunk *chunk, unsigned stream, uint64_t number)
{
    uint8_t *at = chunk->streams[stream] + chunk->start.lengths[stream];

    for (; number > 0x7f; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    chunk->start.lengths[stream] = (uint32_t)(at - chunk->streams[stream]);
}

/* A block is freed either soon after it was made, or by a sweep, near the one before it. */
MW_INLINE void mw_chunk_refer(struct mw_chunk *chunk, enum mw_event_kind kind, uint64_t block)
{
    enum { YOUNG = 64 };
    uint64_t age = chunk->next_block - block;
    uint64_t step = block - chunk->last_step;

    if (age < YOUNG) {
        mw_chunk_put(chunk, MW_KINDS, kind);
        mw_chunk_put(chunk, MW_REFERENCES, age);
    } else {
        mw_chunk_put(chunk, MW_KINDS, kind + MW_BY_STEP);
        mw_chunk_put(chunk, MW_REFERENCES, step << 1 ^ -(step >> 63));
        chunk->last_step = block;
    }
}

MW_INLINE bool mw_chunk_is_full(const struct mw_chunk *chunk)
{
    const uint32_t *lengths = chunk->start.lengths;

    return MW_MAX(lengths[MW_KINDS], MW_MAX(lengths[MW_NUMBERS], lengths[MW_REFERENCES])) >
           MW_STREAM_FULL;
}

#endif
