#include "ledger/names.h"

#include <string.h>

#include "ledger/lock.h"
#include "ledger/memory.h"

struct name_key {
    const char *bytes;
    size_t length;
};

static bool name_matches(const struct mw_intern_node *node, const void *argument)
{
    const struct mw_name *name = (const struct mw_name *)node;
    const struct name_key *key = argument;

    return name->length == key->length && memcmp(name->bytes, key->bytes, key->length) == 0;
}

static struct mw_intern_set names = {.part_count = 8, .matches = name_matches};
static struct mw_lock names_lock;
static size_t name_bytes;

const struct mw_name *mw_name_find(const char *bytes, size_t length)
{
    struct name_key key = {bytes, MW_MIN(length, MW_MAX_NAME_LENGTH)};
    return (const struct mw_name *)mw_intern_find(&names, mw_hash_bytes(bytes, key.length), &key);
}

static const struct mw_name *add_name(const char *bytes, size_t length)
{
    if (MW_LOAD(names.count) >= MW_MAX_NAMES || name_bytes + length > MW_MAX_NAME_BYTES)
        return NULL;

    struct mw_name *name = mw_memory_keep(offsetof(struct mw_name, bytes) + length + 1);
    if (!name)
        return NULL;
    name->length = (uint32_t)length;
    memcpy(name->bytes, bytes, length);
    name_bytes += length;
    return mw_intern_add(&names, mw_hash_bytes(bytes, length), &name->node) ? name : NULL;
}

const struct mw_name *mw_name_intern(const char *bytes, size_t length)
{
    const struct mw_name *name = mw_name_find(bytes, length);
    if (name)
        return name;

    mw_lock(&names_lock);
    name = mw_name_find(bytes, length);
    if (!name)
        name = add_name(bytes, MW_MIN(length, MW_MAX_NAME_LENGTH));
    mw_unlock(&names_lock);
    return name;
}
