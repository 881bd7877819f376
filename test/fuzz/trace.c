/*
 * A fuzz target for the trace decoder. Whatever the bytes, the calls that it lets through must be
 * safe to make: no block is freed twice or lost, and the live bytes stay under the cap.
 */
#include <stdlib.h>
#include <string.h>

#include "mwrap_replay/decoder.h"

enum { CAP = 1 << 24, LENGTHS = MW_STREAMS };

static struct mr_decoder decoder;
static uint64_t live_bytes;

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void make(const struct mr_call *call)
{
    struct mr_block *blocks = decoder.blocks.all;

    if (call->kind >= MW_THREAD) {
        require(call->kind <= MW_THREAD_END && call->index < MR_MAX_THREADS);
        return;
    }
    /* A live block's `pointer` holds its size plus one, so that it is never NULL. */
    if (call->kind == MW_FREE || call->kind == MW_REALLOC) {
        require(call->old_index < decoder.blocks.used && blocks[call->old_index].pointer);
        live_bytes -= (uintptr_t)blocks[call->old_index].pointer - 1;
        blocks[call->old_index].pointer = NULL;
    }
    if (call->kind != MW_FREE) {
        require(call->index < decoder.blocks.capacity && !blocks[call->index].pointer);
        blocks[call->index].pointer = (void *)(uintptr_t)(call->size + 1);
        live_bytes += call->size;
    }
    require(call->size <= CAP && live_bytes <= CAP && live_bytes == decoder.totals.live_bytes);
}

/* The chunk gets an allocation of its own, so that the sanitizer sees a read past its end. */
static void decode(const void *start, size_t start_size, const uint8_t *rest, size_t size)
{
    uint8_t *chunk = malloc(start_size + size + (start_size + size == 0));

    memcpy(mempcpy(chunk, start, start_size), rest, size);
    if (mr_decoder_take_chunk(&decoder, chunk, start_size + size)) {
        for (struct mr_call call; mr_decoder_next(&decoder, &call);)
            make(&call);
    }
    free(chunk);
}

static void reset(void)
{
    mr_blocks_release(&decoder.blocks);
    decoder = (struct mr_decoder){.memory_cap = CAP};
    live_bytes = 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/*
 * The input is decoded twice: as one raw chunk, and as a series of chunks that each consist of
 * three length bytes and their streams.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    reset();
    decode("", 0, data, size);
    reset();
    while (size > LENGTHS && !decoder.problem) {
        struct mw_chunk_start start = {decoder.next_block ? decoder.next_block : 1,
                                       {data[0], data[1], data[2]}};
        size_t length = (size_t)data[0] + data[1] + data[2];

        length = length < size - LENGTHS ? length : size - LENGTHS;
        decode(&start, sizeof(start), data + LENGTHS, length);
        data += LENGTHS + length;
        size -= LENGTHS + length;
    }
    return 0;
}
