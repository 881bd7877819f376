#include "heaps.h"

#include <stdlib.h>
#include <string.h>

#include "../file/contents.h"
#include "../file/output.h"
#include "../stand_ins/process.h"
#include "base/next.h"
#include "ledger/sites.h"

struct mc_glibc mc_glibc;

static _Noreturn void refuse(const char *no_ledger, const char *allocator)
{
    mc_fail("%s, and its allocator is %s. Without a ledger, only glibc's heap can be read. A core "
            "of a process that runs under this mwrap can have any allocator",
            no_ledger, allocator);
}

/* Beside another allocator, glibc's may have served a few direct calls. */
static void check_allocator(const char *no_ledger)
{
    enum { LEAST_OWN_HEAP = 1 << 20 };
    uintptr_t bins = mc_glibc.arenas[0].bins;
    const char *loaded = mc_loaded_allocator();

    if (loaded && (!bins || mc_word(bins + MC_SYSTEM_BYTES) < LEAST_OWN_HEAP))
        refuse(no_ledger, loaded);
    mc_glibc.other_allocator = loaded;
}

static _Noreturn void explain_no_heap(const char *no_ledger)
{
    const char *linked = mc_linked_allocator();

    if (linked)
        refuse(no_ledger, linked);
    if (mc_core.cut_bytes)
        mc_fail("the core is cut short, and what is left has no heap that can be read");
    mc_fail("%s, and the core has no heap of glibc's: the program has an allocator of its own, or "
            "never called malloc",
            no_ledger);
}

void mc_read_glibc(const char *no_ledger)
{
    static const char name[] = "(not tracked)";
    struct mw_buffer *heaps = &mc_glibc.heaps;
    bool has_main_heap = mc_find_arenas();

    check_allocator(no_ledger);
    mc_process.uses_glibc = true;
    mc_glibc.site = mw_site_for_line(name, strlen(name), 0);
    for (size_t i = 0; i < heaps->length / sizeof(struct mc_heap); i++)
        mc_walk_heap((const struct mc_heap *)heaps->bytes + i, true);
    mc_search_mappings(!has_main_heap && (mc_glibc.arenas[0].bins || mc_core.cut_bytes));
    if (!heaps->length && !(mc_glibc.arenas[0].bins && mc_glibc.mapped_blocks))
        explain_no_heap(no_ledger);
    if (heaps->length)
        qsort(heaps->bytes, heaps->length / sizeof(struct mc_heap), sizeof(struct mc_heap),
              mc_by_start);
    /* A snapshot names the allocator by the area that has this address. */
    if (!mw_allocator_extent.start)
        mw_allocator_extent.end = mw_allocator_extent.start =
            ((const struct mc_heap *)heaps->bytes)->range.start;
    mc_check_arenas();
    mc_remove_cached();
}
