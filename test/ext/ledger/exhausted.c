/* With no memory for more counters, live figures stay exact, and a loss is reported. */
#include <sys/mman.h>

#include "check.h"
#include "ledger/state.h"

static void *refuse(void *start, size_t size, int protection, int flags, int fd, off_t offset)
{
    (void)start, (void)size, (void)protection, (void)flags, (void)fd, (void)offset;
    return MAP_FAILED;
}

int main(void)
{
    start_ledger();

    uint32_t site = site_at(1);

    add(HEAP, 1000, site);
    add(HEAP + 1024, 1000, site);
    CHECK_EQUAL(2000, mw_tally_site(site).live_bytes);

    __typeof__(mw_next.mmap) real_mmap = mw_next.mmap;

    mw_next.mmap = refuse;
    while (mw_memory_keep(16)) {
    }
    /* The region moves to a shard that has no counters yet. */
    mw_shard_moves = 1;
    mw_index_find(HEAP)->shard = 1;
    add(HEAP + 2048, 500, MW_SITE_OVERFLOW);
    CHECK_EQUAL(500, mw_tally_site(MW_SITE_OVERFLOW).live_bytes);
    CHECK_EQUAL(0, mw_tally_dropped().blocks);

    mw_ledger_remove(HEAP, 0);
    CHECK_EQUAL(1000, mw_tally_site(site).live_bytes);
    CHECK_EQUAL(1, mw_tally_dropped().blocks);
    CHECK_EQUAL(0, mw_tally_dropped().bytes);

    mw_next.mmap = real_mmap;
    check_ledger();
    return puts("ok") < 0;
}
