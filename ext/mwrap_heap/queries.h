/* Sums over a graph's objects. Each fills empty sums, and returns false when there is no memory. */
#ifndef MH_QUERIES_H
#define MH_QUERIES_H

#include "graph.h"

/* One node, or else all with a label. */
struct mh_selection {
    uint32_t node;
    uint32_t label;
};

/* Sorted hashes of all that tells objects apart: address, label, origin and a string's contents. */
struct mh_identities {
    const uint64_t *all;
    size_t count;
};

/* `all` has room for every node. Returns how many there are. */
size_t mh_list_identities(const struct mh_graph *graph, uint64_t *all);

/* Only objects that are in `among` and not in `except`. */
struct mh_filter {
    struct mh_identities among;
    struct mh_identities except;
};

/* The key is the label, and if asked for the site over the generation. The filter may be NULL. */
bool mh_sum_objects(const struct mh_graph *graph, bool by_origin, const struct mh_filter *filter,
                    struct mh_sums *sums);

/* By what their paths look like, after mh_find_paths. The key is 0 for those that have none. */
bool mh_sum_by_path(const struct mh_graph *graph, struct mh_selection selection,
                    struct mh_sums *sums);

/* What refers to them directly: objects by label, and roots and modules one by one. */
bool mh_sum_referrers(const struct mh_graph *graph, struct mh_selection selection,
                      struct mh_sums *sums);

#endif
