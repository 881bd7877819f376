#include "ledger/names.h"

#include <string.h>

#include "base/lock.h"
#include "base/memory.h"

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

struct mw_names mw_files;
struct mw_names mw_labels;
struct mw_names mw_tags;

struct mw_name *mw_name_find(struct mw_names *names, const char *bytes, size_t length)
{
    struct name_key key = {bytes, MW_MIN(length, MW_MAX_NAME_LENGTH)};
    return (struct mw_name *)mw_intern_find(name_matches, &names->set,
                                            mw_hash_bytes(bytes, key.length), &key);
}

static struct mw_name *add_name(struct mw_names *names, const char *bytes, size_t length)
{
    struct mw_name *last = names->last;
    uint32_t number = last ? last->number + 1 : 1;
    if (number > (names == &mw_tags ? MW_MAX_TAGS : MW_MAX_NAMES) ||
        names->bytes + length > MW_MAX_NAME_BYTES)
        return NULL;

    struct mw_name *name = mw_memory_keep(offsetof(struct mw_name, bytes) + length + 1);
    if (!name)
        return NULL;
    name->number = number;
    name->length = (uint32_t)length;
    memcpy(name->bytes, bytes, length);
    names->bytes += length;
    MW_PUBLISH(*(last ? &last->next : &names->first), name);
    MW_IN_ORDER();
    names->last = name;
    MW_PUBLISH(names->count, number);
    return mw_intern_add(&names->set, mw_hash_bytes(bytes, length), &name->node) ? name : NULL;
}

struct mw_name *mw_name_intern(struct mw_names *names, const char *bytes, size_t length)
{
    struct mw_name *name = mw_name_find(names, bytes, length);
    if (name)
        return name;

    mw_lock(&names->lock);
    name = mw_name_find(names, bytes, length);
    if (!name)
        name = add_name(names, bytes, MW_MIN(length, MW_MAX_NAME_LENGTH));
    mw_unlock(&names->lock);
    return name;
}

uint32_t mw_name_number(struct mw_names *names, const char *bytes, size_t length)
{
    const struct mw_name *name = mw_name_intern(names, bytes, length);
    return name ? name->number : 0;
}
