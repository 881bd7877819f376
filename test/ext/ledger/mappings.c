/* Seeded changes to the mappings, held against an array with an owner for each page. */
#include <errno.h>
#include <unistd.h>

#include "base/mappings.h"
#include "check.h"

enum { PAGES = 8192, CHANGES = 20000, CHANGES_TO_A_CHECK = 200, OWNERS = 4 };

static uint32_t model[PAGES];
static size_t page_size;

static uintptr_t address_of(size_t page)
{
    return HEAP + page * page_size;
}

/* Runs must be as long as they can be, or the list would grow without bound. */
static void check_runs(void)
{
    for (size_t page = 0, end; page < PAGES; page = end) {
        for (end = page; end < PAGES && model[end] == model[page];)
            end++;

        struct mw_mapping run = mw_mapping_at(address_of(page));
        CHECK_EQUAL(model[page], run.owner);
        CHECK_EQUAL(address_of(page), run.start);
        CHECK_EQUAL(address_of(end), MW_MIN(run.end, address_of(PAGES)));
        CHECK_EQUAL(model[page], mw_mapping_at(address_of(end) - 1).owner);
    }
}

static void change(uint64_t *seed, size_t longest)
{
    size_t first = next_random(seed) % PAGES;
    size_t pages = 1 + next_random(seed) % MW_MIN(longest, PAGES - first);
    size_t size = pages * page_size - next_random(seed) % page_size;
    uint32_t owner = next_random(seed) % 3 ? next_random(seed) % OWNERS : MW_OWNER_UNKNOWN;

    errno = EDOM;
    if (owner == MW_OWNER_UNKNOWN)
        CHECK_EQUAL(model[first], mw_mapping_remove(address_of(first), size));
    else
        mw_mapping_add(address_of(first), size, owner);
    CHECK_EQUAL(EDOM, errno);
    while (pages-- > 0)
        model[first + pages] = owner;
}

static void check_what_the_kernel_refuses(void)
{
    mw_mapping_add(HEAP + 1, page_size, OWNERS);
    mw_mapping_add(HEAP, 0, OWNERS);
    mw_mapping_remove(HEAP + 1, PAGES * page_size);
    mw_mapping_remove(HEAP, SIZE_MAX);
    mw_mapping_remove(HEAP, SIZE_MAX - 2 * page_size);
    check_runs();
}

int main(void)
{
    static const size_t longest[] = {2, 16, 2000, 2};
    uint64_t seed = 1;

    mw_next_resolve();
    page_size = (size_t)getpagesize();
    for (size_t page = 0; page < PAGES; page++)
        model[page] = MW_OWNER_UNKNOWN;
    for (size_t round = 0; round < MW_COUNT(longest); round++) {
        for (size_t i = 1; i <= CHANGES; i++) {
            change(&seed, longest[round]);
            if (i % CHANGES_TO_A_CHECK == 0)
                check_runs();
        }
        check_what_the_kernel_refuses();
    }
    CHECK(mw_mappings_are_complete());
    CHECK(mw_memory_in_use() < PAGES * 128);
    CHECK(mw_mappings_are_sorted());
    puts("ok");
    return 0;
}
