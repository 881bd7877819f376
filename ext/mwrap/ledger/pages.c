#include "ledger/pages.h"

#include "base/lock.h"
#include "base/memory.h"
#include "ledger/intern.h"

struct page {
    struct mw_intern_node node;
    struct page *older;
    uintptr_t address;
    uint32_t since; /* when it was mapped, or unmapped if it is not live */
    bool live;
};

static bool page_matches(const struct mw_intern_node *node, const void *address)
{
    return ((const struct page *)node)->address == *(const uintptr_t *)address;
}

static struct mw_intern_set known_pages;
static struct mw_lock pages_lock;
static struct page *newest_page;
static struct mw_page_stats stats = {
    .lifespans = {.min = -1, .max = -1},
    .deathspans = {.min = -1, .max = -1},
};

/* Welford's method. */
static void add_span(struct mw_spans *spans, uint32_t span)
{
    double deviation = span - spans->mean;

    spans->min = spans->count++ == 0 ? span : MW_MIN(spans->min, span);
    spans->max = MW_MAX(spans->max, span);
    spans->mean += deviation / (double)spans->count;
    spans->squared_deviations += deviation * (span - spans->mean);
}

double mw_spans_stddev(const struct mw_spans *spans)
{
    if (spans->count < 2)
        return 0;
    return __builtin_sqrt(spans->squared_deviations / (double)(spans->count - 1));
}

static struct page *find_page(uintptr_t address)
{
    return (struct page *)mw_intern_find(page_matches, &known_pages, mw_hash_word(0, address),
                                         &address);
}

static struct page *add_page(uintptr_t address)
{
    struct page *page = mw_memory_keep(sizeof(*page));
    if (!page)
        return NULL;

    page->address = address;
    page->older = newest_page;
    MW_IN_ORDER();
    newest_page = page;
    return mw_intern_add(&known_pages, mw_hash_word(0, address), &page->node) ? page : NULL;
}

void mw_page_mapped(uintptr_t address, uint32_t generation)
{
    mw_lock(&pages_lock);
    struct page *page = find_page(address);
    if (!page)
        page = add_page(address);
    else if (!page->live)
        add_span(&stats.deathspans, generation - page->since);

    if (page) {
        stats.live += !page->live;
        page->live = true;
        page->since = generation;
    }
    mw_unlock(&pages_lock);
}

void mw_page_unmapped(uintptr_t address, uint32_t generation)
{
    mw_lock(&pages_lock);
    struct page *page = find_page(address);
    if (page && page->live) {
        add_span(&stats.lifespans, generation - page->since);
        page->live = false;
        page->since = generation;
        stats.live--;
    }
    mw_unlock(&pages_lock);
}

bool mw_page_is_live(uintptr_t address)
{
    mw_lock(&pages_lock);

    const struct page *page = find_page(address);
    bool is_live = page && page->live;

    mw_unlock(&pages_lock);
    return is_live;
}

struct mw_page_stats mw_page_stats(void)
{
    mw_lock(&pages_lock);
    struct mw_page_stats copy = stats;
    mw_unlock(&pages_lock);
    return copy;
}

size_t mw_live_pages(struct mw_live_page *pages, size_t room)
{
    size_t count = 0;

    mw_lock(&pages_lock);
    for (const struct page *page = newest_page; page; page = page->older) {
        if (page->live && count++ < room)
            pages[count - 1] = (struct mw_live_page){page->address, page->since};
    }
    mw_unlock(&pages_lock);
    return count;
}
