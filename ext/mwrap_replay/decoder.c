#include "decoder.h"

#include <string.h>

#include "own_memory.h"

/* Each block also counts so much against the cap, for its header and the replayer's record. */
enum { FIRST_ROOM = 1024, BLOCK_COST = 64, MOST_ALIGNMENT = 1 << 30 };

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
    return true;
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

static size_t table_size(uint32_t room)
{
    return room * (sizeof(struct mr_block) + sizeof(uint32_t));
}

/* Blocks that were made together stay together, and a stride does not pile up in one bucket. */
static inline uint32_t *bucket_of(const struct mr_decoder *decoder, uint64_t number)
{
    return &decoder->buckets[(number + ((number >> 8) * 0x9e3779b97f4a7c15U >> 32)) &
                             (decoder->room - 1)];
}

static inline void link_block(struct mr_decoder *decoder, uint32_t place)
{
    uint32_t *bucket = bucket_of(decoder, decoder->blocks[place].number);

    decoder->blocks[place].next = *bucket;
    *bucket = place;
}

/* Only when every place is taken. */
static bool grow(struct mr_decoder *decoder)
{
    uint32_t room = decoder->room ? 2 * decoder->room : FIRST_ROOM;
    struct mr_block *blocks = room ? mr_map(table_size(room)) : NULL;

    if (!blocks)
        return fail(decoder, "has more live blocks than there is memory for");
    if (decoder->blocks)
        memcpy(blocks, decoder->blocks, decoder->room * sizeof(*blocks));
    mr_decoder_free(decoder);
    decoder->blocks = blocks;
    decoder->buckets = (uint32_t *)(blocks + room);
    decoder->room = room;
    for (uint32_t place = 1; place <= decoder->used; place++)
        link_block(decoder, place);
    return true;
}

static inline bool make_block(struct mr_decoder *decoder, struct mr_call *call)
{
    struct mr_totals *totals = &decoder->totals;
    uint64_t taken = totals->live_bytes + totals->live_blocks * BLOCK_COST + call->alignment;

    if (taken > decoder->memory_cap || call->size > decoder->memory_cap - taken)
        return fail(decoder, "needs more memory than the cap. If it is sound, raise --max-memory");
    if (!decoder->free_place && decoder->used + 1 >= decoder->room && !grow(decoder))
        return false;
    call->place = decoder->free_place ? decoder->free_place : ++decoder->used;
    decoder->free_place = decoder->free_place ? decoder->blocks[call->place].next : 0;
    decoder->blocks[call->place].number = decoder->next_block++;
    decoder->blocks[call->place].size = call->size;
    link_block(decoder, call->place);
    totals->live_blocks++;
    totals->live_bytes += call->size;
    if (totals->live_bytes > totals->peak_bytes)
        totals->peak_bytes = totals->live_bytes;
    *(call->kind == MW_INHERITED ? &totals->inherited_blocks : &totals->allocations) += 1;
    *(call->kind == MW_INHERITED ? &totals->inherited_bytes : &totals->bytes) += call->size;
    return true;
}

static inline bool end_block(struct mr_decoder *decoder, struct mr_call *call, bool by_step)
{
    uint64_t reference = read_number(decoder, MW_REFERENCES);
    uint64_t number = by_step ? (decoder->last_step += reference >> 1 ^ -(reference & 1))
                              : decoder->next_block - reference;
    uint32_t *link = decoder->room ? bucket_of(decoder, number) : &decoder->free_place;

    while (*link && decoder->blocks[*link].number != number)
        link = &decoder->blocks[*link].next;
    if (!*link)
        return fail(decoder, "is damaged: it frees a block that is not live");

    struct mr_block *block = &decoder->blocks[*link];
    call->place = *link;
    *link = block->next;
    block->next = decoder->free_place;
    decoder->free_place = call->place;
    decoder->totals.frees++;
    decoder->totals.live_blocks--;
    decoder->totals.live_bytes -= block->size;
    return true;
}

/* New threads are numbered in order. */
static bool switch_thread(struct mr_decoder *decoder, struct mr_call *call, uint64_t number)
{
    bool is_new = number == decoder->totals.threads + 1;
    uint32_t place = number ? 1 : 0;

    while (number && place <= decoder->thread_places &&
           decoder->threads[place] != (is_new ? 0 : number))
        place++;
    if (place > decoder->thread_places && !is_new)
        return fail(decoder, damaged);
    if (place >= MR_MAX_THREADS)
        return fail(decoder, "has over 4,096 threads at once, which is the limit");
    decoder->thread_places += place > decoder->thread_places;
    decoder->totals.threads += is_new;
    decoder->threads[place] = number;
    decoder->returns_to_main = false;
    *call = (struct mr_call){MW_THREAD, decoder->thread = place};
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
        return end_block(decoder, call, by_step);
    call->size = read_number(decoder, MW_NUMBERS);
    if (call->kind == MW_ALIGNED)
        call->alignment = read_number(decoder, MW_NUMBERS);
    if (call->alignment > MOST_ALIGNMENT)
        return fail(decoder, damaged);
    return (call->kind != MW_REALLOC || end_block(decoder, call, by_step)) &&
           make_block(decoder, call);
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

void mr_decoder_free(struct mr_decoder *decoder)
{
    mr_unmap(decoder->blocks, table_size(decoder->room));
    decoder->blocks = NULL;
}
