/* The ledger's own memory: its size for each block, after a spike, and at its limits. */
#include <string.h>

#include "check.h"

enum { BLOCKS = 1000000, ALLOWANCE = 3000000, BYTES_PER_BLOCK = 24 };

static void check_size(size_t live_blocks)
{
    CHECK_EQUAL(live_blocks, mw_tally_site(site_at(1)).live_blocks);
    check_ledger();
    CHECK(mw_memory_in_use() <= ALLOWANCE + BYTES_PER_BLOCK * live_blocks);
}

static void check_spike(size_t stride)
{
    uint32_t site = site_at(1);

    for (size_t i = 0; i < BLOCKS; i++)
        add(HEAP + i * stride, stride - 8, site);
    check_size(BLOCKS);
    for (size_t i = 0; i < BLOCKS; i++) {
        if (i % 100 != 0)
            mw_ledger_remove(HEAP + i * stride, 0);
    }
    check_size(BLOCKS / 100);
    for (size_t i = 0; i < BLOCKS; i += 100)
        mw_ledger_remove(HEAP + i * stride, 0);
    check_size(0);
}

static void check_limits(void)
{
    static char path[2 * MW_MAX_NAME_LENGTH];

    memset(path, 0xff, sizeof(path));
    CHECK_EQUAL(MW_MAX_NAME_LENGTH,
                mw_site(mw_site_for_line(path, sizeof(path), 1))->key.file->length);
    for (int i = 0; i < MW_MAX_NAMES; i++)
        mw_site_for_line(path, (size_t)snprintf(path, sizeof(path), "eval-%d", i), 1);
    CHECK_EQUAL(MW_SITE_OVERFLOW, mw_site_for_line("one more", 8, 1));
    CHECK(site_at(2) >= MW_FIRST_SITE); /* a known file still gets new lines */

    for (int line = 0; line < MW_MAX_PLACES; line++)
        site_at(line);

    size_t full = mw_memory_in_use();
    CHECK_EQUAL(MW_SITE_OVERFLOW, site_at(-1));
    CHECK_EQUAL(MW_FIRST_SITE, site_at(1));
    CHECK_EQUAL(full, mw_memory_in_use());

    add((uintptr_t)1 << 52, 77, site_at(1));
    CHECK_EQUAL(77, mw_tally_site(MW_SITE_DROPPED).total);
}

/* More keys than the cache has room for, so that they collide. */
static void check_sites_of_blocks(void)
{
    for (uint32_t i = 0; i < 40000; i++) {
        uint32_t ruby = i % 3 ? i / 2 % 5000 : 0;
        struct mw_detail detail = {site_at(1 + (int)(ruby ?: i) % 50), ruby, .tag = i / 7 % 3};

        CHECK_EQUAL(ruby || detail.tag ? mw_site_for_detail(detail) : detail.place,
                    mw_site_for_block(detail.place, ruby, detail.tag));
    }
}

/* Most lines of a stack allocate nothing themselves. */
static void check_sites_that_never_count(void)
{
    enum { LINES = 20000, BYTES_PER_SITE = 72 };
    size_t before = mw_memory_in_use();

    for (int line = 1; line <= LINES; line++) {
        uint32_t site = mw_site_for_line("frames.rb", 9, line);

        if (line % 10 == 0)
            add(HEAP, 100, site);
        CHECK_EQUAL(line % 10 ? 0 : 100, mw_tally_site(site).live_bytes);
    }
    mw_ledger_remove(HEAP, 0);
    CHECK(mw_memory_in_use() - before <= LINES * BYTES_PER_SITE);
}

int main(void)
{
    start_ledger();
    check_spike(16);
    check_spike(48);
    check_spike(160);
    check_sites_that_never_count();
    check_sites_of_blocks();
    check_limits();
    return puts("ok") < 0;
}
