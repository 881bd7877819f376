/*
 * Append-only sets, on liburcu's lock-free hash table. They may be used inside malloc.
 *
 * Lookups take no lock. The owner of a set serialises additions. Nothing is ever removed, so no
 * reader needs a grace period, and threads need not register with an RCU flavour.
 */
#pragma once

#include <urcu/rculfhash.h>

#include "base/base.h"

/* The first member of whatever is interned. */
struct mw_intern_node {
    struct cds_lfht_node link;
};

/*
 * liburcu starts threads to resize a table past 8,192 buckets, so a large set is split into many
 * tables.
 */
enum { MW_INTERN_PARTS = 8 };

typedef bool mw_intern_matcher(const struct mw_intern_node *node, const void *key);

/* Start it zeroed. */
struct mw_intern_set {
    _Atomic size_t count;
    char *reserve; /* private memory for liburcu, handed out from its end */
    size_t reserve_left;
    struct mw_intern_part {
        _Atomic(struct cds_lfht *) table;
        unsigned count;
        unsigned buckets;
        bool growing;
    } parts[MW_INTERN_PARTS];
};

/*
 * Makes the process's first table, for which liburcu counts the CPUs, with more stack than a hook
 * may use. Returns false when there is no memory.
 */
bool mw_intern_init(struct mw_intern_set *first_set);

struct mw_intern_node *mw_intern_find(mw_intern_matcher *matches, struct mw_intern_set *set,
                                      uint64_t hash, const void *key);

/* Returns false when there is no memory. */
bool mw_intern_add(struct mw_intern_set *set, uint64_t hash, struct mw_intern_node *node);

/*
 * liburcu allocates with calloc, and aborts if that fails. So the calloc hook calls this first, and
 * gets private memory that was reserved beforehand, or NULL if the call is not liburcu's.
 */
void *mw_intern_claim_memory(size_t size);

uint64_t mw_hash_bytes(const char *bytes, size_t length);
