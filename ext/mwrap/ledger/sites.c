#include "ledger/sites.h"

#include <string.h>

#include "base/lock.h"
#include "base/memory.h"
#include "ledger/state.h"

enum { DETAIL_CACHE_SIZE = 32768, BLOCK_CACHE_SIZE = 4096 };

static bool site_matches(const struct mw_intern_node *node, const void *argument)
{
    const struct mw_site_key *known = &((const struct mw_site *)node)->key;
    const struct mw_site_key *key = argument;

    return known->file == key->file && known->address == key->address &&
           known->position == key->position;
}

static bool detail_matches(const struct mw_intern_node *node, const void *detail)
{
    return memcmp(&((const struct mw_site *)node)->detail, detail, sizeof(struct mw_detail)) == 0;
}

static const struct mw_intern_kind place_kind = {16, site_matches};
static const struct mw_intern_kind detail_kind = {64, detail_matches};
static struct mw_intern_set places;
static struct mw_intern_set details;
static _Atomic(const struct mw_site *) detail_cache[DETAIL_CACHE_SIZE];
/* Each word has a key above its site, so that a hit follows no pointer. */
static _Atomic uint64_t block_cache[BLOCK_CACHE_SIZE];
static struct mw_lock sites_lock;
struct mw_site *mw_site_pages[MW_MAX_SITES / MW_PAGE_SITES + 1];
_Atomic uint32_t mw_end_of_sites = MW_FIRST_SITE;

static bool open_page(uint32_t number)
{
    struct mw_site **page = &mw_site_pages[number / MW_PAGE_SITES];

    if (!*page)
        *page = mw_memory_keep(MW_PAGE_SITES * sizeof(struct mw_site));
    return *page != NULL;
}

bool mw_sites_init(void)
{
    return open_page(0);
}

struct mw_site *mw_site(uint32_t number)
{
    MW_ASSERT(number <= mw_sites_end());
    return &mw_site_pages[number / MW_PAGE_SITES][number % MW_PAGE_SITES];
}

uint32_t mw_sites_end(void)
{
    return MW_ACQUIRE(mw_end_of_sites);
}

static uint64_t hash_of(struct mw_site_key key)
{
    return mw_hash_word(mw_hash_word((uintptr_t)key.file, key.address), (uint64_t)key.position);
}

uint32_t mw_site_find(struct mw_site_key key)
{
    const struct mw_site *site =
        (struct mw_site *)mw_intern_find(&place_kind, &places, hash_of(key), &key);
    return site ? site->number : MW_SITE_NONE;
}

/* NULL if there is no room. The site becomes visible when the caller raises sites_end. */
static struct mw_site *next_site(void)
{
    uint32_t number = MW_LOAD(mw_end_of_sites);
    if (number >= MW_MAX_SITES || !open_page(number))
        return NULL;

    struct mw_site *site = mw_site(number);
    *site = (struct mw_site){.number = number};
    return site;
}

static uint32_t add_site(struct mw_site_key key)
{
    struct mw_site *site = MW_LOAD(places.count) < MW_MAX_PLACES ? next_site() : NULL;
    if (!site)
        return MW_SITE_OVERFLOW;

    site->key = key;
    MW_PUBLISH(mw_end_of_sites, site->number + 1);
    return mw_intern_add(&place_kind, &places, hash_of(key), &site->node) ? site->number
                                                                          : MW_SITE_OVERFLOW;
}

uint32_t mw_site_intern(struct mw_site_key key)
{
    uint32_t number = mw_site_find(key);
    if (number != MW_SITE_NONE)
        return number;

    mw_lock(&sites_lock);
    number = mw_site_find(key);
    if (number == MW_SITE_NONE)
        number = add_site(key);
    mw_unlock(&sites_lock);
    return number;
}

uint32_t mw_site_for_line(const char *path, size_t length, int line)
{
    const struct mw_name *file = mw_name_intern(&mw_files, path, length);

    if (!file)
        return MW_SITE_OVERFLOW;
    return mw_site_intern((struct mw_site_key){.file = file, .position = line});
}

static struct mw_site *add_detail(struct mw_detail detail, uint64_t hash)
{
    bool may_be_spare = detail.kind != MW_BLOCKS && !detail.ruby && !detail.native;
    size_t most = MW_MAX_DETAILS + (may_be_spare ? MW_SPARE_DETAILS : 0);
    struct mw_site *site = MW_LOAD(details.count) < most ? next_site() : NULL;
    if (!site)
        return NULL;

    struct mw_site *place = mw_site(detail.place);
    site->detail = detail;
    site->is_detail = true;
    MW_STORE(site->next_detail, MW_LOAD(place->next_detail));
    MW_PUBLISH(mw_end_of_sites, site->number + 1);
    if (detail.kind == MW_BLOCKS)
        MW_PUBLISH(place->next_detail, site->number);
    return mw_intern_add(&detail_kind, &details, hash, &site->node) ? site : NULL;
}

static MW_NOINLINE const struct mw_site *find_or_add_detail(struct mw_detail detail, uint64_t hash)
{
    struct mw_intern_node *found = mw_intern_find(&detail_kind, &details, hash, &detail);
    if (found)
        return (struct mw_site *)found;

    mw_lock(&sites_lock);
    found = mw_intern_find(&detail_kind, &details, hash, &detail);

    const struct mw_site *site = found ? (struct mw_site *)found : add_detail(detail, hash);
    mw_unlock(&sites_lock);
    return site;
}

uint32_t mw_site_for_detail(struct mw_detail detail)
{
    uint64_t hash = mw_hash_word((uint64_t)detail.ruby << 32 | detail.native,
                                 mw_hash_word(detail.place, (uint64_t)detail.tag << 54 |
                                                                (uint64_t)detail.kind << 37 |
                                                                (uint64_t)detail.thread << 20));
    _Atomic(const struct mw_site *) *cached =
        &detail_cache[mw_cache_slot(hash, MW_LOAD(details.count), DETAIL_CACHE_SIZE)];
    const struct mw_site *site = MW_ACQUIRE(*cached);

    if (MW_UNLIKELY(!site || !detail_matches(&site->node, &detail))) {
        site = find_or_add_detail(detail, hash);
        MW_PUBLISH(*cached, site);
    }
    return site ? site->number : MW_SITE_NONE;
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
