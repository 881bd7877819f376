#include "ledger/sites.h"

#include <string.h>

#include "base/lock.h"
#include "base/memory.h"
#include "ledger/state.h"

enum { BLOCK_CACHE_SIZE = 4096 };

_Static_assert(sizeof(struct mw_site_key) == sizeof(uint64_t[3]) &&
                   sizeof(struct mw_detail) == sizeof(uint64_t[3]),
               "either fills a site's words");

static struct mw_lookup lookup;
static uint32_t detail_count;
/* Each word has a key above its site, so that a hit follows no pointer. */
static _Atomic uint64_t block_cache[BLOCK_CACHE_SIZE];
static struct mw_lock sites_lock;
struct mw_site_page *mw_site_pages[MW_MAX_SITES / MW_PAGE_SITES + 1];
_Atomic uint32_t mw_end_of_sites = MW_FIRST_SITE;

static bool open_page(uint32_t number)
{
    struct mw_site_page **page = &mw_site_pages[number / MW_PAGE_SITES];

    if (!*page)
        *page = mw_memory_map(sizeof(**page));
    return *page != NULL;
}

bool mw_sites_init(void)
{
    return open_page(0);
}

struct mw_site *mw_site(uint32_t number)
{
    MW_ASSERT(number <= mw_sites_end());
    return &mw_site_pages[number / MW_PAGE_SITES]->sites[number % MW_PAGE_SITES];
}

struct mw_carried *mw_carried(uint32_t site)
{
    return &mw_site_pages[site / MW_PAGE_SITES]->carried[site % MW_PAGE_SITES];
}

uint32_t mw_sites_end(void)
{
    return MW_ACQUIRE(mw_end_of_sites);
}

MW_INLINE uint64_t hash_of(const struct mw_site *site)
{
    return mw_hash_word(mw_hash_word(mw_hash_word(0, site->words[0]), site->words[1]),
                        site->words[2]);
}

static uint64_t hash_of_number(const void *unused, uint32_t number)
{
    (void)unused;
    return hash_of(mw_site(number));
}

static uint32_t find(const struct mw_site *wanted)
{
    struct mw_lookup_search search = {hash_of(wanted)};

    for (uint32_t number; (number = mw_lookup_next(&lookup, &search));) {
        const struct mw_site *site = mw_site(number);

        if (memcmp(site->words, wanted->words, sizeof(site->words)) == 0 &&
            site->is_detail == wanted->is_detail && number >= MW_FIRST_SITE)
            return number;
    }
    return MW_SITE_NONE;
}

static bool has_room_for(const struct mw_site *site)
{
    const struct mw_detail *detail = &site->detail;

    if (!site->is_detail)
        return mw_sites_end() - MW_FIRST_SITE - detail_count < MW_MAX_PLACES;

    bool may_be_spare = detail->kind != MW_BLOCKS && !detail->ruby && !detail->native;

    return detail_count < MW_MAX_DETAILS + (may_be_spare ? MW_SPARE_DETAILS : 0);
}

static uint32_t add(const struct mw_site *wanted)
{
    uint32_t number = MW_LOAD(mw_end_of_sites);

    if (!has_room_for(wanted) || number >= MW_MAX_SITES || !open_page(number) ||
        !mw_lookup_reserve(&lookup, number, hash_of_number, NULL))
        return MW_SITE_NONE;

    struct mw_site *site = memcpy(mw_site(number), wanted, sizeof(*site));
    struct mw_site *place = site->is_detail ? mw_site(site->detail.place) : NULL;

    if (place)
        MW_STORE(site->next_detail, MW_LOAD(place->next_detail));
    MW_PUBLISH(mw_end_of_sites, number + 1);
    if (place && site->detail.kind == MW_BLOCKS)
        MW_PUBLISH(place->next_detail, number);
    detail_count += site->is_detail;
    mw_memory_count(sizeof(*site));
    mw_lookup_add(&lookup, number, hash_of(site));
    return number;
}

/* MW_SITE_NONE if there is no room. */
static uint32_t intern(const struct mw_site *wanted)
{
    uint32_t number = find(wanted);
    if (MW_LIKELY(number))
        return number;

    mw_lock(&sites_lock);
    number = find(wanted) ?: add(wanted);
    mw_unlock(&sites_lock);
    return number;
}

uint32_t mw_site_find(struct mw_site_key key)
{
    struct mw_site wanted = {.key = key};

    mw_lock(&sites_lock);

    uint32_t number = find(&wanted);

    mw_unlock(&sites_lock);
    return number;
}

uint32_t mw_site_intern(struct mw_site_key key)
{
    return intern(&(struct mw_site){.key = key}) ?: MW_SITE_OVERFLOW;
}

uint32_t mw_site_for_line(const char *path, size_t length, int line)
{
    const struct mw_name *file = mw_name_intern(&mw_files, path, length);

    if (!file)
        return MW_SITE_OVERFLOW;
    return mw_site_intern((struct mw_site_key){.file = file, .position = line});
}

uint32_t mw_site_for_detail(struct mw_detail detail)
{
    return intern(&(struct mw_site){.detail = detail, .is_detail = true});
}

uint32_t mw_site_for_block(uint32_t place, uint32_t ruby, uint32_t tag)
{
    _Static_assert(MW_MAX_TAGS < 1 << (32 - MW_SITE_BITS), "a tag fits in the key");

    if (!ruby && !tag)
        return place;

    uint64_t key = ((uint64_t)tag << 32 | (ruby ? 2 * ruby + 1 : 2 * place)) << MW_SITE_BITS;
    _Atomic uint64_t *cached = &block_cache[mw_hash_word(0, key) % BLOCK_CACHE_SIZE];
    uint64_t site = MW_ACQUIRE(*cached) ^ key;

    if (MW_UNLIKELY(site >> MW_SITE_BITS || site == MW_SITE_NONE)) {
        site = mw_site_for_detail((struct mw_detail){place, ruby, .tag = tag});
        MW_PUBLISH(*cached, key | site);
    }
    return (uint32_t)site;
}

uint32_t mw_place_of(uint32_t site)
{
    return mw_site(site)->is_detail ? mw_site(site)->detail.place : site;
}

uint32_t mw_kind_of(uint32_t site)
{
    return mw_site(site)->is_detail ? mw_site(site)->detail.kind : MW_BLOCKS;
}
