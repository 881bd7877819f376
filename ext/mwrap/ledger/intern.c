#include "ledger/intern.h"

#include <errno.h>
#include <string.h>
#include <urcu/flavor.h>

#include "base/memory.h"

enum { FIRST_BUCKETS = 16, MAX_BUCKETS = 8192, NODES_PER_BUCKET = 2 };

/*
 * What a reserve must have beyond the buckets that a call adds, and how much is mapped at a time.
 */
enum { SPARE_BYTES = 16 * 1024, RESERVE_STEP = 64 * 1024 };

/* Set while this thread is in a call of liburcu that allocates. */
static MW_THREAD_LOCAL struct mw_intern_set *allocating_set;

static void do_nothing(void)
{
}

static int always(void)
{
    return 1;
}

/*
 * An RCU flavour that does nothing, since nothing is ever reclaimed. liburcu's bp flavour would
 * abort when it cannot map its registry, and has locks that must be held across fork.
 */
static const struct rcu_flavor_struct append_only_flavor = {
    .read_lock = do_nothing,
    .read_unlock = do_nothing,
    .read_ongoing = always,
    .read_quiescent_state = do_nothing,
    .update_synchronize_rcu = do_nothing,
    .thread_offline = do_nothing,
    .thread_online = do_nothing,
    .register_thread = do_nothing,
    .unregister_thread = do_nothing,
    .barrier = do_nothing,
};

/* Makes sure that the set's reserve can serve liburcu's next call, and has calloc use it. */
static bool begin_allocating(struct mw_intern_set *set, size_t buckets)
{
    size_t needed = buckets * sizeof(struct cds_lfht_node) + SPARE_BYTES;

    if (set->reserve_left < needed) {
        size_t size = mw_round_up(needed, RESERVE_STEP);
        char *reserve = mw_memory_map(size);
        if (!reserve)
            return false;

        set->reserve_left = 0;
        MW_IN_ORDER();
        set->reserve = reserve;
        MW_IN_ORDER();
        set->reserve_left = size;
    }
    allocating_set = set;
    return true;
}

void *mw_intern_claim_memory(size_t size)
{
    struct mw_intern_set *set = allocating_set;
    if (!set || size == 0 || size > set->reserve_left)
        return NULL;

    size = mw_round_up(size, 16);
    set->reserve_left -= size;
    mw_memory_count((ptrdiff_t)size);
    return set->reserve + set->reserve_left;
}

static struct mw_intern_part *part_for(struct mw_intern_set *set, uint64_t hash)
{
    return &set->parts[(hash >> 48) % MW_INTERN_PARTS];
}

/* With no upper limit on the buckets, liburcu takes them from calloc, and never from mmap. */
static struct cds_lfht *open_part(struct mw_intern_set *set, struct mw_intern_part *part)
{
    int saved_errno = errno;
    struct cds_lfht *table = NULL;

    if (begin_allocating(set, FIRST_BUCKETS))
        table = cds_lfht_new_flavor(FIRST_BUCKETS, FIRST_BUCKETS, 0, 0, &append_only_flavor, NULL);
    allocating_set = NULL;
    part->buckets = FIRST_BUCKETS;
    MW_PUBLISH(part->table, table);
    errno = saved_errno;
    return table;
}

/*
 * A fork during the resize leaves `growing` set in the child, which keeps it from waiting on
 * liburcu's mutex.
 */
static void grow_part(struct mw_intern_set *set, struct mw_intern_part *part)
{
    if (part->growing || part->buckets == MAX_BUCKETS || !begin_allocating(set, part->buckets))
        return;
    part->growing = true;
    part->buckets *= 2;
    cds_lfht_resize(MW_LOAD(part->table), part->buckets);
    part->growing = false;
    allocating_set = NULL;
}

bool mw_intern_init(struct mw_intern_set *first_set)
{
    return MW_LOAD(first_set->parts[0].table) || open_part(first_set, &first_set->parts[0]);
}

struct search {
    mw_intern_matcher *matches;
    struct mw_intern_set *set;
    const void *key;
};

static int search_matches(struct cds_lfht_node *link, const void *argument)
{
    const struct search *search = argument;

    /*
     * Pairs with the store in mw_intern_add, for ThreadSanitizer, which cannot see the barriers
     * inside liburcu.
     */
    (void)MW_ACQUIRE(search->set->count);
    return search->matches((const struct mw_intern_node *)link, search->key);
}

struct mw_intern_node *mw_intern_find(mw_intern_matcher *matches, struct mw_intern_set *set,
                                      uint64_t hash, const void *key)
{
    struct cds_lfht *table = MW_ACQUIRE(part_for(set, hash)->table);
    struct search search = {matches, set, key};
    struct cds_lfht_iter found;

    if (!table)
        return NULL;
    cds_lfht_lookup(table, hash, search_matches, &search, &found);
    return (struct mw_intern_node *)cds_lfht_iter_get_node(&found);
}

bool mw_intern_add(struct mw_intern_set *set, uint64_t hash, struct mw_intern_node *node)
{
    struct mw_intern_part *part = part_for(set, hash);
    struct cds_lfht *table = MW_LOAD(part->table);

    if (!table)
        table = open_part(set, part);
    if (!table)
        return false;
    MW_PUBLISH(set->count, MW_LOAD(set->count) + 1);
    cds_lfht_add(table, hash, &node->link);
    if (++part->count > NODES_PER_BUCKET * part->buckets)
        grow_part(set, part);
    return true;
}

uint64_t mw_hash_bytes(const char *bytes, size_t length)
{
    uint64_t hash = length;
    uint64_t word;

    for (; length >= sizeof(word); bytes += sizeof(word), length -= sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = mw_hash_word(hash, word);
    }
    word = 0;
    memcpy(&word, bytes, length);
    return mw_hash_word(hash, word);
}
