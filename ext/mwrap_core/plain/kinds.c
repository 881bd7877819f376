#include "kinds.h"

#include <ctype.h>
#include <string.h>

#include "../file/contents.h"
#include "../file/libraries.h"
#include "../file/output.h"
#include "base/address_map.h"
#include "base/mappings.h"
#include "heaps.h"
#include "ledger/sites.h"

static struct mw_site_key named(const char *name, enum mc_target target)
{
    return (struct mw_site_key){mw_name_intern(&mw_files, name, strlen(name)), 0, target};
}

/* Before a table of virtual functions are a zero and the address of its type, which has a name. */
static const char *type_at(uintptr_t table)
{
    uintptr_t before[2];
    uintptr_t type[2];

    if (!mc_read_constant(table - sizeof(before), before, sizeof(before)) || before[0] ||
        !mc_file_at(before[1]) || !mc_read_constant(before[1], type, sizeof(type)) ||
        !mc_file_at(type[0]) || !mc_file_at(type[1]))
        return NULL;

    const char *name = mc_read_text(type[1], "");

    name += *name == '*'; /* a type that is local to its file */
    for (const char *letter = name; *letter; letter++) {
        if (!isalnum((unsigned char)*letter) && !strchr("_.$", *letter))
            return NULL;
    }
    return isdigit((unsigned char)*name) || (*name && strchr("NSZ", *name)) ? name : NULL;
}

static struct mw_site_key key_for(uintptr_t target)
{
    if (target < MC_CXX_TYPE)
        return named("", (enum mc_target)target);

    const char *type = type_at(target);

    if (type)
        return named(type, MC_CXX_TYPE);

    struct mc_library library = mc_library_at(target);
    struct mw_name *file =
        mw_name_intern(&mw_files, library.first->path, strlen(library.first->path));

    if (file && library.build_id[0])
        file->build_id = mw_name_number(&mw_labels, library.build_id, strlen(library.build_id));
    return (struct mw_site_key){file, target, (int64_t)(target - library.bias)};
}

/* An address in a library, or one of the first three targets. */
static uintptr_t target_of(const struct mw_blocks *blocks, uintptr_t word)
{
    uintptr_t bins = mc_glibc.arenas[0].bins;

    if (mw_blocks_find(blocks, word))
        return MC_BLOCK;
    /* A block that was never written may still have the link from its time in a bin. */
    if (word < mc_core.page_size || word - (bins + MC_TOP) < MC_ARENA_END)
        return MC_NO_POINTER;
    if (mc_file_at(word))
        return word;
    if (!mc_segment_at(word))
        return MC_NO_POINTER;

    uint32_t owner = mw_mapping_at(word).owner;

    if (owner == MW_OWNER_HEAP_PAGES)
        return MC_RUBY_OBJECT;
    return owner == MW_OWNER_UNKNOWN && mc_library_at(word).first ? word : MC_NO_POINTER;
}

static uint32_t site_for(struct mw_address_map **sites, uintptr_t target, size_t size)
{
    uintptr_t hash = mw_hash_word(mw_hash_word(0, target), size) | 1;
    const struct mw_map_entry *known = mw_map_find(*sites, hash);

    if (known)
        return (uint32_t)known->number;
    if (*sites && (*sites)->count >= MC_MAX_KINDS)
        return MW_SITE_OVERFLOW;

    struct mw_site_key key = key_for(target);
    uint32_t site = key.file ? mw_site_intern(key) : MW_SITE_OVERFLOW;

    mw_map_put(sites, (struct mw_map_entry){hash, site});
    return site;
}

void mc_give_kinds(struct mw_blocks *blocks)
{
    enum { BLOCKS_BETWEEN_NEWS = 1 << 16 };
    struct mw_address_map *sites = NULL;

    for (uint32_t number = 1; number <= blocks->count; number++) {
        struct mw_scanned_block *block = &blocks->all[number];

        if (number % BLOCKS_BETWEEN_NEWS == 0)
            mc_progress("Sorting the lost blocks", number, blocks->count);
        if (block->mark == MW_REACHED)
            continue;
        block->site = site_for(&sites, target_of(blocks, mc_word(block->start)), block->size);
        /* A snapshot has only the sites that have allocated. */
        mw_site(block->site)->allocated_before_reset = true;
    }
}
