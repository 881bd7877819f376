#include "vm/pc_cache.h"

#include "base/memory.h"
#include "ledger/ledger.h"

enum { FIRST_SETS = 512, GROWTH = 4 };

struct mw_pc_cache mw_line_cache;
struct mw_pc_cache mw_frame_cache;
_Atomic uint32_t mw_code_changes;

static _Atomic bool caches_frames;

/*
 * No set is visited twice, however large the block. Tags are compared, not addresses: a tag has no
 * room for bit 47, which is set in most addresses on aarch64.
 */
static void forget_in(struct mw_pc_cache *cache, uintptr_t start, size_t size)
{
    size_t words = size / sizeof(uintptr_t);
    uint64_t first = mw_pc_tag((const void *)start);

    for (size_t i = 0; i <= words && i <= MW_LOAD(cache->mask); i++) {
        struct mw_pc_entry *set = mw_pc_set(cache, (const uintptr_t *)start + i);

        for (unsigned way = 0; way < MW_PC_WAYS; way++) {
            if ((MW_LOAD(set[way].pc_and_number) - first) >> MW_SITE_BITS <= words)
                MW_STORE(set[way].pc_and_number, 0);
        }
    }
}

/*
 * Freed code must leave the caches, because new code is often put at the same address, with the
 * same pcs and even the same iseq.
 */
static void forget_code(uintptr_t start, size_t size)
{
    forget_in(&mw_line_cache, start, size);
    if (caches_frames) {
        forget_in(&mw_frame_cache, start, size);
        mw_code_changes++;
    }
}

void mw_pc_caches_init(bool with_frames)
{
    if (!mw_on_watched_free) {
        mw_on_watched_free = forget_code;
        /* Samples are so rare that more sets would only take memory. */
        mw_line_cache.most_sets = mw_sample_interval ? FIRST_SETS : MW_PC_SETS;
        mw_frame_cache.most_sets = mw_sample_interval ? GROWTH * FIRST_SETS : MW_PC_SETS;
    }
    if (with_frames)
        caches_frames = true;
}

static struct mw_pc_entry *choose_way(struct mw_pc_entry *set)
{
    static MW_THREAD_LOCAL uint8_t turn;

    for (unsigned way = 0; way < MW_PC_WAYS; way++) {
        if (MW_LOAD(set[way].pc_and_number) == 0)
            return &set[way];
    }
    return &set[turn++ % MW_PC_WAYS];
}

/* An entry that is left in its old set is never found again, since the mask never shrinks. */
static void count_store(struct mw_pc_cache *cache)
{
    uint32_t mask = MW_LOAD(cache->mask);
    uint32_t sets = MW_MAX(GROWTH * (mask + 1), FIRST_SETS);

    if (sets <= cache->most_sets && cache->stores++ >= mask &&
        atomic_compare_exchange_strong(&cache->mask, &mask, sets - 1))
        mw_memory_count((ptrdiff_t)((sets - 1 - mask) * sizeof(*cache->sets)));
}

void mw_pc_store(struct mw_pc_cache *cache, const void *pc, const void *owner, uint32_t number,
                 struct mw_code_block block)
{
    MW_ASSERT(number != 0 && number <= MW_SKIP_FRAME);
    if (!mw_ledger_watch((uintptr_t)block.start, block.size, MW_WATCH_CODE))
        return;

    count_store(cache);

    struct mw_pc_entry *entry = choose_way(mw_pc_set(cache, pc));
    MW_PUBLISH(entry->pc_and_number, mw_pc_tag(pc) | number);
    MW_STORE(entry->owner, owner);
}
