/* What the ledger needs in order to be rebuilt here, beside own_memory.c. */
#include "../file/core_file.h"
#include "../file/output.h"
#include "base/clock.h"
#include "base/memory.h"
#include "ledger/intern.h"
#include "ledger/lookup.h"

/* It has the core's figure, so the reader's own memory is not counted. */
_Atomic size_t mw_bytes_in_use;

void *mw_memory_map_unlisted(size_t size)
{
    return mw_memory_map(size);
}

void *mw_memory_keep(size_t size)
{
    return mc_array(size, 1);
}

void mw_memory_mark_sparse(void *start, size_t size)
{
    (void)start, (void)size;
}

void mw_memory_count(ptrdiff_t bytes)
{
    (void)bytes;
}

size_t mw_memory_in_use(void)
{
    return mw_bytes_in_use;
}

/* Nothing is ever found, so what is added in the core's order gets the core's numbers. */
struct mw_intern_node *mw_intern_find(mw_intern_matcher *matches, struct mw_intern_set *set,
                                      uint64_t hash, const void *key)
{
    (void)matches, (void)set, (void)hash, (void)key;
    return NULL;
}

bool mw_intern_add(struct mw_intern_set *set, uint64_t hash, struct mw_intern_node *node)
{
    (void)set, (void)hash, (void)node;
    return true;
}

bool mw_lookup_reserve(struct mw_lookup *lookup, uint32_t number,
                       uint64_t (*hash_of)(const void *owner, uint32_t number), const void *owner)
{
    (void)lookup, (void)number, (void)hash_of, (void)owner;
    return true;
}

void mw_lookup_add(struct mw_lookup *lookup, uint32_t number, uint64_t hash)
{
    (void)lookup, (void)number, (void)hash;
}

uint64_t mw_hash_bytes(const char *bytes, size_t length)
{
    (void)bytes;
    return length;
}

uint64_t mw_clock_microseconds(clockid_t clock)
{
    (void)clock;
    return mc_core.time;
}

uint64_t mw_unix_milliseconds(void)
{
    return mc_core.time / 1000;
}
