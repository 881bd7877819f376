/* The verifier must find each kind of damage, or the debug build would prove nothing. */
#include <string.h>

#include "check.h"
#include "ledger/stacks.h"

#define CHECK_FINDS(words, field, change)                                                          \
    do {                                                                                           \
        (field) += (change);                                                                       \
        check_fault(words);                                                                        \
        (field) -= (change);                                                                       \
        check_ledger();                                                                            \
    } while (0)

static void check_fault(const char *words)
{
    const char *fault = mw_ledger_find_fault();

    CHECK(fault && strstr(fault, words));
}

int main(void)
{
    start_ledger();

    uint32_t site = site_at(1);
    uint32_t detail =
        mw_site_for_detail((struct mw_detail){site, mw_node_intern(0, mw_frame_intern(site, 0))});
    for (uintptr_t i = 0; i < 500; i++)
        add(HEAP + i * 32, 24, site);
    add(HEAP + 32000, 100000, detail);
    CHECK(mw_ledger_watch(HEAP, 24, MW_WATCH_CODE));
    check_ledger();

    struct mw_region *region = mw_index_find(HEAP);
    struct mw_slot slot = mw_region_find(region, mw_key(HEAP));

    CHECK_FINDS("live figures", mw_shard_counters(&mw_shards[0], site)->frees, 1);
    CHECK_FINDS("live figures", slot.bucket->records[slot.index], 1);
    CHECK_FINDS("does not exist", slot.bucket->records[slot.index], 1000 << 16);
    CHECK_FINDS("by its key", slot.bucket->keys[slot.index], 64);
    CHECK_FINDS("more records", region->count, -1);
    CHECK_FINDS("miscounted", region->count, 1);
    CHECK_FINDS("miscounted", mw_shards[0].records, 1);
    CHECK_FINDS("total", mw_shards[0].bytes_allocated, 1);
    CHECK_FINDS("big block", region->big_size, -100000);
    CHECK_FINDS("filter", region->watch_filter, -1);
    CHECK_FINDS("stack", mw_site(detail)->detail.ruby, 1);
    return puts("ok") < 0;
}
