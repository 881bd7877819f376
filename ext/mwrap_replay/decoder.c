#include "decoder.h"

#include <string.h>

/* BLOCK_OVERHEAD counts against the memory cap, for the allocator's header and our own record. */
enum { BLOCK_OVERHEAD = 64, MAX_ALIGNMENT = 1 << 30 };

static const char damaged[] = "is damaged: a chunk's calls make no sense";

static bool fail(struct mr_decoder *decoder, const char *problem)
{
    if (!decoder->problem)
        decoder->problem = problem;
    return false;
}

bool mr_decoder_take_chunk(struct mr_decoder *decoder, const uint8_t *bytes, size_t length)
{
    struct mw_chunk_start start;
    uint64_t offset = sizeof(start);

    if (length < sizeof(start))
        return fail(decoder, damaged);
    memcpy(&start, bytes, sizeof(start));
    for (unsigned i = 0; i < MW_STREAMS; offset += start.lengths[i++]) {
        if (offset + start.lengths[i] > length)
            return fail(decoder, damaged);
        decoder->at[i] = bytes + offset;
        decoder->end[i] = bytes + offset + start.lengths[i];
    }
    decoder->next_block += !decoder->next_block;
    if (start.next_block != decoder->next_block)
        return fail(decoder, "is damaged: a chunk is missing, or out of place");
    decoder->last_step = start.next_block;
    decoder->returns_to_main = decoder->thread != 0;
    decoder->totals.foreign_frees += start.foreign_frees;
    decoder->totals.missed_calls += start.missed_calls;
    return mr_blocks_reserve(&decoder->blocks, start.lengths[MW_KINDS], decoder->totals.live_blocks,
                             decoder->next_block) ||
           fail(decoder, "has more live blocks than there is memory for");
}

static inline uint64_t read_number(struct mr_decoder *decoder, unsigned stream)
{
    uint64_t number = 0;

    for (unsigned shift = 0; shift < 64 && decoder->at[stream] < decoder->end[stream]; shift += 7) {
        uint8_t byte = *decoder->at[stream]++;

        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    return fail(decoder, damaged);
}

static inline bool add_block(struct mr_decoder *decoder, struct mr_call *call)
{
    struct mr_totals *totals = &decoder->totals;
    uint64_t taken = totals->live_bytes + totals->live_blocks * BLOCK_OVERHEAD + call->alignment;

    if (taken > decoder->memory_cap || call->size > decoder->memory_cap - taken)
        return fail(decoder, "needs more memory than the cap. If it is sound, raise --max-memory");
    call->index = (uint32_t)decoder->blocks.used++;
    decoder->blocks.all[call->index] = (struct mr_block){decoder->next_block++, call->size};
    totals->live_blocks++;
    totals->live_bytes += call->size;
    if (totals->live_bytes > totals->peak_bytes)
        totals->peak_bytes = totals->live_bytes;
    *(call->kind == MW_INHERITED ? &totals->inherited_blocks : &totals->allocations) += 1;
    *(call->kind == MW_INHERITED ? &totals->inherited_bytes : &totals->bytes) += call->size;
    return true;
}

__attribute__((always_inline)) static inline bool free_block(struct mr_decoder *decoder,
                                                             struct mr_call *call, bool by_step)
{
    uint64_t reference = read_number(decoder, MW_REFERENCES);
    uint64_t number = by_step ? (decoder->last_step += reference >> 1 ^ -(reference & 1))
                              : decoder->next_block - reference;
    struct mr_block *block = mr_blocks_find(&decoder->blocks, number);

    if (!block)
        return fail(decoder, "is damaged: it frees a block that is not live");
    call->old_index = (uint32_t)(block - decoder->blocks.all);
    decoder->totals.frees++;
    decoder->totals.live_blocks--;
    decoder->totals.live_bytes -= block->size;
    block->size = MR_FREED;
    return true;
}

/* Threads are numbered in order of appearance. A new one takes the first free index. */
static bool switch_thread(struct mr_decoder *decoder, struct mr_call *call, uint64_t number)
{
    bool is_new = number == decoder->totals.threads + 1;
    uint32_t index = number ? 1 : 0;

    while (number && index <= decoder->last_thread_index &&
           decoder->threads[index] != (is_new ? 0 : number))
        index++;
    if (index > decoder->last_thread_index && !is_new)
        return fail(decoder, damaged);
    if (index >= MR_MAX_THREADS)
        return fail(decoder, "has over 4,096 threads at once, which is the limit");
    decoder->last_thread_index += index > decoder->last_thread_index;
    decoder->totals.threads += is_new;
    decoder->threads[index] = number;
    decoder->returns_to_main = false;
    *call = (struct mr_call){MW_THREAD, decoder->thread = index};
    return true;
}

static bool end_thread(struct mr_decoder *decoder)
{
    decoder->threads[decoder->thread] = 0;
    decoder->returns_to_main = true;
    return decoder->thread != 0 || fail(decoder, damaged);
}

static inline bool decode(struct mr_decoder *decoder, struct mr_call *call, unsigned code)
{
    bool by_step = code & MW_BY_STEP;

    *call = (struct mr_call){code & ~(unsigned)MW_BY_STEP};
    if (call->kind > MW_THREAD_END ||
        (by_step && call->kind != MW_FREE && call->kind != MW_REALLOC))
        return fail(decoder, damaged);
    if (call->kind == MW_THREAD)
        return switch_thread(decoder, call, read_number(decoder, MW_NUMBERS));
    if (call->kind == MW_THREAD_END)
        return end_thread(decoder);
    decoder->totals.calls += call->kind != MW_INHERITED;
    if (call->kind == MW_FREE)
        return free_block(decoder, call, by_step);
    call->size = read_number(decoder, MW_NUMBERS);
    if (call->kind == MW_ALIGNED)
        call->alignment = read_number(decoder, MW_NUMBERS);
    if (call->alignment > MAX_ALIGNMENT)
        return fail(decoder, damaged);
    return (call->kind != MW_REALLOC || free_block(decoder, call, by_step)) &&
           add_block(decoder, call);
}

bool mr_decoder_next(struct mr_decoder *decoder, struct mr_call *call)
{
    if (decoder->problem)
        return false;
    if (decoder->returns_to_main)
        return switch_thread(decoder, call, 0);
    if (decoder->at[MW_KINDS] < decoder->end[MW_KINDS])
        return decode(decoder, call, *decoder->at[MW_KINDS]++) && !decoder->problem;
    if (decoder->at[MW_NUMBERS] < decoder->end[MW_NUMBERS] ||
        decoder->at[MW_REFERENCES] < decoder->end[MW_REFERENCES])
        fail(decoder, damaged);
    return false;
}
