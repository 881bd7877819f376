#include "ledger/sites.h"

#include "ledger/lock.h"
#include "ledger/memory.h"

enum { PAGE_SITES = 256 };

static bool site_matches(const struct mw_intern_node *node, const void *argument)
{
    const struct mw_site_key *known = &((const struct mw_site *)node)->key;
    const struct mw_site_key *key = argument;

    return known->file == key->file && known->address == key->address &&
           known->position == key->position;
}

static struct mw_intern_set sites = {.part_count = 16, .matches = site_matches};
static struct mw_lock sites_lock;
static struct mw_site *pages[MW_MAX_SITES / PAGE_SITES + 1];
static _Atomic uint32_t sites_end = MW_FIRST_SITE;

static bool open_page(uint32_t number)
{
    struct mw_site **page = &pages[number / PAGE_SITES];

    if (!*page)
        *page = mw_memory_keep(PAGE_SITES * sizeof(struct mw_site));
    return *page != NULL;
}

bool mw_sites_init(void)
{
    return open_page(0);
}

struct mw_site *mw_site(uint32_t number)
{
    return &pages[number / PAGE_SITES][number % PAGE_SITES];
}

uint32_t mw_sites_end(void)
{
    return MW_ACQUIRE(sites_end);
}

static uint64_t hash_of(struct mw_site_key key)
{
    return mw_hash_word(mw_hash_word((uintptr_t)key.file, key.address), (uint64_t)key.position);
}

uint32_t mw_site_find(struct mw_site_key key)
{
    const struct mw_site *site = (struct mw_site *)mw_intern_find(&sites, hash_of(key), &key);
    return site ? site->number : MW_SITE_NONE;
}

static uint32_t add_site(struct mw_site_key key)
{
    uint32_t number = MW_LOAD(sites_end);
    if (number >= MW_MAX_SITES || !open_page(number))
        return MW_SITE_OVERFLOW;

    struct mw_site *site = mw_site(number);
    site->key = key;
    site->number = number;
    MW_PUBLISH(sites_end, number + 1);
    if (mw_intern_add(&sites, hash_of(key), &site->node))
        return number;
    return MW_SITE_OVERFLOW;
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
    const struct mw_name *file = mw_name_intern(path, length);

    if (!file)
        return MW_SITE_OVERFLOW;
    return mw_site_intern((struct mw_site_key){.file = file, .position = line});
}
