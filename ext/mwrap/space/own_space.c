#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/procfs.h"
#include "space/address_space.h"

/* Bits of an entry of /proc/self/pagemap. */
enum {
    EXCLUSIVE = 56,
    WRITE_PROTECTED = 57,
    GUARD = 58,
    OF_A_FILE = 61,
    SWAPPED = 62,
    PRESENT = 63
};

/* Without address randomisation, [heap] also includes the program's .bss. */
uintptr_t mw_break_start(void)
{
    enum { NAME_FIELD = 2, START_BRK_FIELD = 47 };
    char stat[1280];

    mw_proc_read_start(AT_FDCWD, "/proc/self/stat", stat, sizeof(stat));

    const char *name_end = strrchr(stat, ')');
    return name_end
               ? strtoull(mw_proc_after_words(name_end, START_BRK_FIELD - NAME_FIELD), NULL, 10)
               : 0;
}

static bool passes(struct mw_page_query *query, uint64_t entry)
{
    bool is_present = entry >> PRESENT;
    /* Before Linux 4.2, the bits of both GUARD and WRITE_PROTECTED are set for every page. */
    bool is_guard = entry >> GUARD & 1 && !(entry >> WRITE_PROTECTED & 1);
    bool is_swapped = entry >> SWAPPED & 1 && !is_guard;
    bool is_private = !(entry >> OF_A_FILE & 1);

    if (query->test == MW_PAGE_MAPPED_IN)
        return is_present;
    if (query->test == MW_PAGE_UNSHARED)
        return is_present && entry >> EXCLUSIVE & 1;
    if (query->test == MW_PAGE_IN_SWAP)
        return is_swapped;
    if (query->test == MW_PAGE_GUARDED)
        return is_guard;
    if (query->test == MW_PAGE_WRITTEN)
        return is_private && (is_present || is_swapped);
    if (!is_present || !is_private || entry >> EXCLUSIVE & 1)
        return is_present && is_private;
    if (query->shared_pages == 0)
        return false;
    query->shared_pages--;
    return true;
}

bool mw_test_pages(struct mw_page_query *query, uintptr_t first_page, size_t pages,
                   unsigned char *counts)
{
    size_t page_size = (size_t)getpagesize();
    uint64_t entries[MW_PAGES_AT_ONCE];

    if (query->test == MW_PAGE_RESIDENT)
        return mincore((void *)(first_page * page_size), pages * page_size, counts) == 0;
    if (!mw_proc_read_at(query->page_map, entries, pages * sizeof(*entries),
                         first_page * sizeof(*entries)))
        return false;
    for (size_t i = 0; i < pages; i++)
        counts[i] = passes(query, entries[i]);
    return true;
}

/* With no page map, it uses mincore. Returns false if it cannot tell. */
static bool add_resident_pages(int page_map, uintptr_t page, size_t pages, size_t *resident)
{
    size_t page_size = (size_t)getpagesize();
    union {
        unsigned char counts[MW_PAGES_AT_ONCE];
        uint64_t entries[MW_PAGES_AT_ONCE / sizeof(uint64_t)];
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

const void *mw_view(uintptr_t address, size_t size)
{
    (void)size;
    return (const void *)address;
}
