#include "space/page_map.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/procfs.h"

enum { PAGES_AT_ONCE = 512 };

/* Bits of an entry of /proc/self/pagemap. */
enum { EXCLUSIVE = 56, OF_A_FILE = 61, SWAPPED = 62, PRESENT = 63 };

struct query {
    int page_map;
    uint64_t shared_pages;
};

/*
 * Sets the lowest bit of `counts` for each page that passes the test. Returns false if it cannot
 * tell.
 */
typedef bool page_test(struct query *query, uintptr_t first_page, size_t pages,
                       unsigned char *counts);

static bool test_residence(struct query *unused, uintptr_t first_page, size_t pages,
                           unsigned char *counts)
{
    size_t page_size = (size_t)getpagesize();

    (void)unused;
    return mincore((void *)(first_page * page_size), pages * page_size, counts) == 0;
}

static bool read_entries(int page_map, uintptr_t first_page, size_t pages, uint64_t *entries)
{
    return mw_proc_read_at(page_map, entries, pages * sizeof(*entries),
                           first_page * sizeof(*entries));
}

static bool test_writes(struct query *query, uintptr_t first_page, size_t pages,
                        unsigned char *counts)
{
    uint64_t entries[PAGES_AT_ONCE];

    if (!read_entries(query->page_map, first_page, pages, entries))
        return false;
    for (size_t i = 0; i < pages; i++)
        counts[i] =
            (entries[i] >> PRESENT | entries[i] >> SWAPPED) & ~(entries[i] >> OF_A_FILE) & 1;
    return true;
}

static bool test_presence(struct query *query, uintptr_t first_page, size_t pages,
                          unsigned char *counts)
{
    uint64_t entries[PAGES_AT_ONCE];

    if (!read_entries(query->page_map, first_page, pages, entries))
        return false;
    for (size_t i = 0; i < pages; i++)
        counts[i] = entries[i] >> PRESENT;
    return true;
}

static bool test_ownership(struct query *query, uintptr_t first_page, size_t pages,
                           unsigned char *counts)
{
    uint64_t entries[PAGES_AT_ONCE];

    if (!read_entries(query->page_map, first_page, pages, entries))
        return false;
    for (size_t i = 0; i < pages; i++) {
        bool is_present = entries[i] >> PRESENT & ~(entries[i] >> OF_A_FILE) & 1;
        bool is_exclusive = entries[i] >> EXCLUSIVE & 1;

        counts[i] = is_present && (is_exclusive || query->shared_pages);
        query->shared_pages -= counts[i] && !is_exclusive;
    }
    return true;
}

static void each_run(page_test *test, struct query query, struct mw_range range,
                     mw_range_visitor *visit, void *argument)
{
    size_t page_size = (size_t)getpagesize();
    uintptr_t run_start = range.start;

    for (uintptr_t page = range.start / page_size; page * page_size < range.end;) {
        unsigned char counts[PAGES_AT_ONCE];
        size_t pages = MW_MIN((range.end - 1) / page_size + 1 - page, PAGES_AT_ONCE);

        if (!test(&query, page, pages, counts))
            break;
        for (size_t i = 0; i < pages; i++, page++) {
            if (counts[i] & 1)
                continue;
            if (run_start < page * page_size)
                visit((struct mw_range){run_start, page * page_size}, argument);
            run_start = (page + 1) * page_size;
        }
    }
    if (run_start < range.end)
        visit((struct mw_range){run_start, range.end}, argument);
}

void mw_each_resident_range(struct mw_range range, mw_range_visitor *visit, void *argument)
{
    each_run(test_residence, (struct query){-1}, range, visit, argument);
}

/*
 * Whether mincore can stand in for the page map. With no swap, every written page is resident; but
 * a seccomp filter may kill the caller of mincore.
 */
static bool residence_shows_writes(void)
{
    struct sysinfo system;

    return prctl(PR_GET_SECCOMP) <= 0 && sysinfo(&system) == 0 && system.totalswap == 0;
}

/* A process that has changed its user may not open its own page map. */
void mw_each_written_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                           void *argument)
{
    each_run(page_map < 0 && residence_shows_writes() ? test_residence : test_writes,
             (struct query){page_map}, range, visit, argument);
}

void mw_each_present_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                           void *argument)
{
    each_run(test_presence, (struct query){page_map}, range, visit, argument);
}

void mw_each_own_range(int page_map, struct mw_range range, uint64_t shared_bytes,
                       mw_range_visitor *visit, void *argument)
{
    struct query query = {page_map, shared_bytes / (size_t)getpagesize()};

    each_run(test_ownership, query, range, visit, argument);
}
