/* Seeded random calls, held against an array of blocks and plain counters. */
#include <string.h>

#include "check.h"
#include "ledger/huge.h"
#include "ledger/loads.h"

enum { SLOTS = 6000, SITES = 300, STEPS = 150000, STEPS_PER_CHECK = 15000, SEEDS = 4 };

static struct slot {
    bool live;
    bool watched;
    size_t size;
    uint32_t site;
    uint32_t generation;
    uint64_t load_bytes;
} slots[SLOTS];

static struct mw_tally expected[MW_FIRST_SITE + SITES];
static struct mw_totals totals;
static uint32_t generation = MW_GENERATION_MASK - 500; /* so that it wraps */
static uintptr_t last_watched_free;

/* Most are packed as tightly as any allocator does; each tenth has room for a huge block. */
static uintptr_t address_of(unsigned slot)
{
    return slot % 10 ? HEAP + slot * 8 * (1 + slot / 2000) : HEAP + ((uintptr_t)(slot + 1) << 28);
}

static size_t size_for(unsigned slot, uint64_t *random)
{
    static const size_t edges[] = {0, 65534, 65535, 65536, 1 << 20, (size_t)5 << 32};
    uint32_t choice = next_random(random);

    return slot % 10 == 0 && choice % 2 ? edges[choice / 2 % MW_COUNT(edges)] : choice % 3000;
}

static void note_watched_free(uintptr_t address, size_t size)
{
    (void)size;
    last_watched_free = address;
}

static void model_free(struct slot *slot)
{
    struct mw_tally *tally = &expected[slot->site];

    if (slot->live) {
        totals.freed += slot->size;
        tally->frees++;
        tally->age_total += generation - slot->generation;
        tally->max_age = MW_MAX(tally->max_age, generation - slot->generation);
        tally->live_bytes -= slot->size;
        tally->live_blocks--;
    }
    *slot = (struct slot){0};
}

static void allocate(unsigned slot, uint64_t *random)
{
    uint32_t site = site_at((int)(next_random(random) % SITES));
    size_t size = size_for(slot, random);

    model_free(&slots[slot]);
    slots[slot] = (struct slot){true, false, size, site, generation};
    totals.allocated += size;
    expected[site].total += size;
    expected[site].allocations++;
    expected[site].live_bytes += size;
    expected[site].live_blocks++;
    mw_ledger_add(address_of(slot), size, (struct mw_origin){site, generation});
}

static void sample_for_load(unsigned slot, uint64_t *random)
{
    slots[slot].load_bytes = 1 + next_random(random) % 5000;
    mw_load_add_block(address_of(slot), slots[slot].size, 1, slots[slot].load_bytes);
}

static void release(unsigned slot)
{
    last_watched_free = 0;
    mw_ledger_remove(address_of(slot), generation);
    if (slots[slot].watched)
        CHECK_EQUAL(address_of(slot), last_watched_free);
    model_free(&slots[slot]);
}

static void reallocate(unsigned slot, uint64_t *random)
{
    struct mw_pending_realloc pending;
    bool succeeds = next_random(random) % 2;

    /* A realloc that fails may end a sample or leave it. */
    succeeds |= slots[slot].load_bytes > 0;
    mw_ledger_begin_realloc(&pending, address_of(slot), size_for(0, random), generation);
    mw_ledger_end_realloc(&pending, address_of(slot), succeeds, generation);
    if (pending.move)
        mw_move_end(pending.move);
    slots[slot].watched = false;
    if (succeeds)
        model_free(&slots[slot]);
}

static void step(uint64_t *random, unsigned percent_allocations)
{
    static unsigned slot;
    unsigned choice = next_random(random) % 100;

    if (next_random(random) % 4)
        slot = next_random(random) % SLOTS;
    generation += next_random(random) % 300 == 0;
    if (choice == 99) {
        slots[slot].watched = mw_ledger_watch(address_of(slot), 0, MW_WATCH_CODE);
        CHECK(slots[slot].watched);
    } else if (choice >= 94) {
        reallocate(slot, random);
    } else if (choice >= percent_allocations) {
        release(slot);
    } else {
        if (choice != 0) /* else the old block was freed unseen */
            release(slot);
        else
            mw_tally_totals();
        allocate(slot, random);
        if (choice == 0)
            mw_tally_totals();
        if (next_random(random) % 20 == 0)
            sample_for_load(slot, random);
    }
}

static void compare_site(uint32_t site)
{
    static struct mw_live_block blocks[SLOTS];
    struct mw_tally actual = mw_tally_site(site);

    CHECK(memcmp(&expected[site], &actual, offsetof(struct mw_tally, ever_allocated)) == 0);
    if (site % 50 != 0)
        return;

    size_t count = mw_tally_live_blocks(site, generation, blocks, SLOTS);
    uint64_t checksum = 0;
    CHECK_EQUAL(actual.live_blocks, count);
    for (size_t i = 0; i < count; i++)
        checksum += mw_hash_word(blocks[i].size, blocks[i].generation);
    for (unsigned i = 0; i < SLOTS; i++) {
        if (slots[i].live && slots[i].site == site)
            checksum -= mw_hash_word(slots[i].size, slots[i].generation);
    }
    CHECK_EQUAL(0, checksum);
}

static void subtract_load(uint32_t load, uint64_t bytes, void *rest)
{
    (void)load;
    *(uint64_t *)rest -= bytes;
}

static void compare_loads(void)
{
    uint64_t rest = 0;

    for (unsigned i = 0; i < SLOTS; i++)
        rest += slots[i].load_bytes;
    CHECK(rest > 0);
    mw_loads_each_block(subtract_load, &rest);
    CHECK_EQUAL(0, rest);
}

static void compare(void)
{
    for (uint32_t site = MW_SITE_DROPPED; site < mw_sites_end(); site++)
        compare_site(site);
    check_ledger();
    compare_loads();
    CHECK_EQUAL(totals.allocated, mw_tally_totals().allocated);
    CHECK_EQUAL(totals.freed, mw_tally_totals().freed);
}

static void reset(void)
{
    mw_tally_reset();
    totals = (struct mw_totals){0};
    for (size_t i = 0; i < MW_COUNT(expected); i++)
        expected[i] = (struct mw_tally){.live_bytes = expected[i].live_bytes,
                                        .live_blocks = expected[i].live_blocks};
}

int main(void)
{
    start_ledger();
    mw_on_watched_free = note_watched_free;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        uint64_t random = seed;

        for (unsigned i = 1; i <= STEPS; i++) {
            step(&random, i / (2 * STEPS_PER_CHECK) % 2 ? 5 : 80);
            if (i % STEPS_PER_CHECK == 0)
                compare();
        }
        reset();
    }
    return puts("ok") < 0;
}
