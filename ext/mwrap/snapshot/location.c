#include "snapshot/location.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <string.h>

#include "base/quantity.h"
#include "ledger/sites.h"
#include "ledger/tally.h"

/* Returns false if the library has been unloaded, even if another is now at its address. */
static bool find_symbol(const struct mw_site_key *key, Dl_info *symbol)
{
    struct link_map *object;

    /*
     * Minus one, because the address is a return address, and a call can be the last instruction of
     * its function.
     */
    if (!dladdr1((void *)(key->address - 1), symbol, (void **)&object, RTLD_DL_LINKMAP))
        return false;
    return symbol->dli_sname && object->l_addr == key->address - (uintptr_t)key->position &&
           (!object->l_name[0] || strcmp(object->l_name, key->file->bytes) == 0);
}

static void add_address(struct mw_text *text, const struct mw_site_key *key)
{
    Dl_info symbol;

    if (key->file) {
        uintptr_t offset = (uintptr_t)key->position;

        mw_text_add(text, key->file->bytes, key->file->length);
        mw_text_format(text, "(");
        if (find_symbol(key, &symbol)) {
            mw_text_add(text, symbol.dli_sname, strnlen(symbol.dli_sname, MW_MAX_SYMBOL_LENGTH));
            offset = key->address - (uintptr_t)symbol.dli_saddr;
        }
        mw_text_format(text, "+0x%" PRIxPTR ") ", offset);
    }
    mw_text_format(text, "[0x%" PRIxPTR "]", key->address);
}

void mw_location_add(struct mw_text *text, uint32_t site)
{
    const struct mw_site_key *key = &mw_site(site)->key;

    if (site < MW_FIRST_SITE) {
        mw_text_format(text, "%s", mw_reserved_names[site]);
    } else if (key->address) {
        add_address(text, key);
    } else {
        mw_text_add(text, key->file->bytes, key->file->length);
        mw_text_format(text, ":%" PRId64, key->position);
    }
}

static uint32_t if_used(uint32_t site)
{
    return site != MW_SITE_NONE && mw_tally_site(site).ever_allocated ? site : MW_SITE_NONE;
}

static uint32_t find_by_address(const char *name, size_t length)
{
    const char *open = memrchr(name, '[', length);

    for (; open; open = memrchr(name, '[', (size_t)(open - name))) {
        const char *close = memchr(open, ']', length - (size_t)(open - name));
        uint64_t address;

        if (!close || close - open < 4 || open[2] != 'x' ||
            !mw_parse_count((struct mw_slice){open + 1, (size_t)(close - open - 1)}, &address))
            continue;
        for (uint32_t site = mw_sites_end() - 1; address && site >= MW_FIRST_SITE; site--) {
            if (!mw_site(site)->is_detail && mw_site(site)->key.address == address)
                return if_used(site);
        }
    }
    return MW_SITE_NONE;
}

static uint32_t find_by_line(const char *name, size_t length)
{
    const char *colon = memrchr(name, ':', length);
    if (!colon)
        return MW_SITE_NONE;

    size_t path_length = (size_t)(colon - name);
    bool is_negative = path_length + 1 < length && colon[1] == '-';
    struct mw_slice digits = {colon + 1 + is_negative, length - path_length - 1 - is_negative};
    const struct mw_name *file = mw_name_find(&mw_files, name, path_length);
    uint64_t line;

    if (!file || !mw_parse_count(digits, &line) || line > UINT32_MAX)
        return MW_SITE_NONE;
    return if_used(mw_site_find(
        (struct mw_site_key){.file = file, .position = (int64_t)line * (is_negative ? -1 : 1)}));
}

uint32_t mw_location_find(const char *name, size_t length)
{
    for (uint32_t site = MW_SITE_DROPPED; site < MW_FIRST_SITE; site++) {
        if (length == strlen(mw_reserved_names[site]) &&
            !memcmp(name, mw_reserved_names[site], length))
            return if_used(site);
    }

    uint32_t site = find_by_line(name, length);
    return site != MW_SITE_NONE ? site : find_by_address(name, length);
}
