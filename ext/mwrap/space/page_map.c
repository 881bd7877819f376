#include "space/page_map.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/procfs.h"

enum { PAGES_AT_ONCE = 512 };

/* Bits of an entry of /proc/self/pagemap. */
enum {
    EXCLUSIVE = 56,
    WRITE_PROTECTED = 57,
    GUARD = 58,
    OF_A_FILE = 61,
    SWAPPED = 62,
    PRESENT = 63
};

/* Which pages to find. The first is for mincore, and the others are for the page map. */
enum page_test { RESIDENT, WRITTEN, MAPPED_IN, IN_RSS, UNSHARED, IN_SWAP, GUARDED };

struct query {
    enum page_test test;
    int page_map;
    uint64_t shared_pages; /* for IN_RSS: how many more shared pages may count */
};

static bool passes(struct query *query, uint64_t entry)
{
    bool is_present = entry >> PRESENT;
    /* Before Linux 4.2, the bits of both GUARD and WRITE_PROTECTED are set for every page. */
    bool is_guard = entry >> GUARD & 1 && !(entry >> WRITE_PROTECTED & 1);
    bool is_swapped = entry >> SWAPPED & 1 && !is_guard;
    bool is_private = !(entry >> OF_A_FILE & 1);

    if (query->test == MAPPED_IN)
        return is_present;
    if (query->test == UNSHARED)
        return is_present && entry >> EXCLUSIVE & 1;
    if (query->test == IN_SWAP)
        return is_swapped;
    if (query->test == GUARDED)
        return is_guard;
    if (query->test == WRITTEN)
        return is_private && (is_present || is_swapped);
    if (!is_present || !is_private || entry >> EXCLUSIVE & 1)
        return is_present && is_private;
    if (query->shared_pages == 0)
        return false;
    query->shared_pages--;
    return true;
}

/* Sets the lowest bit of `counts` for each page that passes. Returns false if it cannot tell. */
static bool test_pages(struct query *query, uintptr_t first_page, size_t pages,
                       unsigned char *counts)
{
    size_t page_size = (size_t)getpagesize();
    uint64_t entries[PAGES_AT_ONCE];

    if (query->test == RESIDENT)
        return mincore((void *)(first_page * page_size), pages * page_size, counts) == 0;
    if (!mw_proc_read_at(query->page_map, entries, pages * sizeof(*entries),
                         first_page * sizeof(*entries)))
        return false;
    for (size_t i = 0; i < pages; i++)
        counts[i] = passes(query, entries[i]);
    return true;
}

static void each_run(struct query query, struct mw_range range, mw_range_visitor *visit,
                     void *argument)
{
    size_t page_size = (size_t)getpagesize();
    uintptr_t run_start = range.start;

    for (uintptr_t page = range.start / page_size; page * page_size < range.end;) {
        unsigned char counts[PAGES_AT_ONCE];
        size_t pages = MW_MIN((range.end - 1) / page_size + 1 - page, PAGES_AT_ONCE);

        if (!test_pages(&query, page, pages, counts))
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
    each_run((struct query){RESIDENT}, range, visit, argument);
}

/*
 * Whether mincore can stand in for the page map. With no swap, every written page is resident; but
 * a seccomp filter may kill the caller of mincore.
 */
static bool mincore_shows_writes(void)
{
    struct sysinfo system;

    return prctl(PR_GET_SECCOMP) <= 0 && sysinfo(&system) == 0 && system.totalswap == 0;
}

/* A process that has changed its user may not open its own page map. */
void mw_each_written_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                           void *argument)
{
    bool uses_mincore = page_map < 0 && mincore_shows_writes();

    each_run((struct query){uses_mincore ? RESIDENT : WRITTEN, page_map}, range, visit, argument);
}

void mw_each_present_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                           void *argument)
{
    each_run((struct query){MAPPED_IN, page_map}, range, visit, argument);
}

void mw_each_unshared_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                            void *argument)
{
    each_run((struct query){UNSHARED, page_map}, range, visit, argument);
}

void mw_each_swapped_range(int page_map, struct mw_range range, mw_range_visitor *visit,
                           void *argument)
{
    each_run((struct query){IN_SWAP, page_map}, range, visit, argument);
}

void mw_each_own_range(int page_map, struct mw_range range, uint64_t shared_bytes,
                       mw_range_visitor *visit, void *argument)
{
    struct query query = {IN_RSS, page_map, shared_bytes / (size_t)getpagesize()};

    each_run(query, range, visit, argument);
}

uintptr_t mw_find_guard_edge(int page_map, struct mw_range range, bool wants_guard)
{
    size_t page_size = (size_t)getpagesize();

    for (uintptr_t page = range.start / page_size; page * page_size < range.end;) {
        unsigned char counts[PAGES_AT_ONCE];
        size_t pages = MW_MIN((range.end - 1) / page_size + 1 - page, PAGES_AT_ONCE);

        if (!test_pages(&(struct query){GUARDED, page_map}, page, pages, counts))
            return wants_guard ? range.end : page * page_size;
        for (size_t i = 0; i < pages; i++, page++) {
            if (counts[i] == wants_guard)
                return page * page_size;
        }
    }
    return range.end;
}

/* With no page map, it uses mincore. Returns false if it cannot tell. */
static bool add_resident_pages(int page_map, uintptr_t page, size_t pages, size_t *resident)
{
    size_t page_size = (size_t)getpagesize();
    union {
        unsigned char counts[PAGES_AT_ONCE];
        uint64_t entries[PAGES_AT_ONCE / sizeof(uint64_t)];
    } part = {0};

    for (size_t end = page + pages, count; page < end; page += count) {
        count = MW_MIN(end - page, page_map < 0 ? MW_COUNT(part.counts) : MW_COUNT(part.entries));
        if (page_map < 0 ? mincore((void *)(page * page_size), count * page_size, part.counts) != 0
                         : !mw_proc_read_at(page_map, part.entries, count * sizeof(uint64_t),
                                            page * sizeof(uint64_t)))
            return false;
        for (size_t i = 0; i < count; i++)
            *resident += page_map < 0 ? part.counts[i] & 1 : part.entries[i] >> PRESENT;
    }
    return true;
}

bool mw_count_resident(uintptr_t start, size_t *size)
{
    enum { MOST_BITS = 33 };
    size_t page_size = (size_t)getpagesize();
    size_t pages = 0;
    struct rusage usage;
    int saved_errno = errno;
    bool may_use_mincore = prctl(PR_GET_SECCOMP) <= 0;
    int page_map = may_use_mincore ? -1 : mw_proc_open("/proc/self/pagemap");
    bool is_known = *size >> MOST_BITS == 0 && (may_use_mincore || page_map >= 0) &&
                    add_resident_pages(page_map, start / page_size,
                                       mw_round_up(*size, page_size) / page_size, &pages);

    /* Pages that were only read count too, though they take no memory. */
    is_known = is_known && getrusage(RUSAGE_SELF, &usage) == 0 &&
               pages * page_size <= (size_t)usage.ru_maxrss * 1024;
    if (is_known)
        *size = pages * page_size;
    mw_proc_close(page_map);
    errno = saved_errno;
    return is_known;
}
