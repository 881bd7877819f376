/* Sums over a graph's objects. */
#include <stdlib.h>

#include "graph.h"

static uint64_t hash_of_string(const struct mh_graph *graph, uint64_t number)
{
    return number ? graph->strings.index.all[number - 1].key[0] : 0;
}

static uint64_t identity_of(const struct mh_graph *graph, uint32_t node)
{
    struct mh_origin origin = mh_origin_of(graph, node);
    uint64_t hash = mh_mix(mh_mix(0, graph->nodes[node].address),
                           hash_of_string(graph, graph->nodes[node].label));

    if (origin.site) {
        const struct mh_sum *site = &graph->sites.all[origin.site - 1];
        hash = mh_mix(mh_mix(hash, hash_of_string(graph, site->key[0])), site->key[1]);
    }
    /*
     * Address and generation identify an object, so a String's contents may change between dumps.
     */
    if (origin.generation || !graph->fingerprints)
        return mh_mix(hash, origin.generation);
    return mh_mix(hash, (uint64_t)graph->fingerprints[node] << 32);
}

static int compare_words(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first;
    uint64_t b = *(const uint64_t *)second;

    return (a > b) - (a < b);
}

size_t mh_list_identities(const struct mh_graph *graph, uint64_t *all)
{
    size_t count = 0;

    for (uint32_t node = 1; node < graph->node_count; node++) {
        if (mh_is_object(&graph->nodes[node]))
            all[count++] = identity_of(graph, node);
    }
    qsort(all, count, sizeof(*all), compare_words);
    return count;
}

static bool passes(const struct mh_filter *filter, uint64_t identity)
{
    return bsearch(&identity, filter->among.all, filter->among.count, sizeof(identity),
                   compare_words) &&
           !bsearch(&identity, filter->except.all, filter->except.count, sizeof(identity),
                    compare_words);
}

bool mh_sum_objects(const struct mh_graph *graph, bool by_origin, const struct mh_filter *filter,
                    struct mh_sums *sums)
{
    for (uint32_t id = 1; id < graph->node_count; id++) {
        const struct mh_node *node = &graph->nodes[id];
        struct mh_origin origin = by_origin ? mh_origin_of(graph, id) : (struct mh_origin){0};

        if (mh_is_object(node) && (!filter || passes(filter, identity_of(graph, id))) &&
            !mh_sum_add(sums, node->label, (uint64_t)origin.site << 32 | origin.generation, id,
                        node->bytes))
            return false;
    }
    return true;
}

static bool is_selected(const struct mh_graph *graph, struct mh_selection selection, uint32_t node)
{
    return selection.node ? node == selection.node : graph->nodes[node].label == selection.label;
}

/*
 * Hashes the labels along a node's path. A label that repeats one of the last few steps does not
 * change the hash, so all nodes of a linked list get the same one.
 */
static uint64_t path_hash_of(const struct mh_graph *graph, const uint64_t *path_hashes,
                             uint32_t node)
{
    enum { MAX_CYCLE_LENGTH = 4 };
    uint32_t predecessor = graph->predecessor[node];
    uint32_t label = graph->nodes[node].label;

    if (predecessor == node || mh_is_in_constant(graph, node))
        return mh_mix(predecessor == node ? 0 : path_hashes[predecessor], (uint64_t)node << 32) | 1;
    for (uint32_t step = 0, up = predecessor; step < MAX_CYCLE_LENGTH;
         step++, up = graph->predecessor[up]) {
        if (graph->nodes[up].label == label && graph->predecessor[up] != up)
            return path_hashes[up];
    }
    return mh_mix(mh_mix(path_hashes[predecessor], mh_name_of(graph, node, MH_OWN_NAME)),
                  (uint64_t)mh_name_of(graph, node, MH_DETAIL) << 32 | label) |
           1;
}

static bool add_to_path(const struct mh_graph *graph, struct mh_sums *sums, uint64_t path,
                        uint32_t node, bool of_native)
{
    return mh_sum_add(sums, path, 0, node,
                      of_native ? mh_native_bytes(graph, node) : graph->nodes[node].bytes);
}

bool mh_sum_by_path(const struct mh_graph *graph, struct mh_selection selection, bool of_native,
                    struct mh_sums *sums)
{
    uint64_t *path_hashes = calloc(graph->node_count, sizeof(*path_hashes));
    bool has_memory = path_hashes != NULL;

    /* In breadth-first order, so that each sum's example is the node with the shortest path. */
    for (size_t at = 0; has_memory && at < graph->reached_count; at++) {
        uint32_t node = graph->reached[at];

        path_hashes[node] = path_hash_of(graph, path_hashes, node);
        if (is_selected(graph, selection, node))
            has_memory = add_to_path(graph, sums, path_hashes[node], node, of_native);
    }
    for (uint32_t node = 1; has_memory && node < graph->node_count; node++) {
        if (!graph->predecessor[node] && is_selected(graph, selection, node))
            has_memory = add_to_path(graph, sums, 0, node, of_native);
    }
    free(path_hashes);
    return has_memory;
}

bool mh_sum_referrers(const struct mh_graph *graph, struct mh_selection selection,
                      struct mh_sums *sums)
{
    for (uint32_t id = 1; id < graph->node_count; id++) {
        const struct mh_node *node = &graph->nodes[id];
        bool has_own_row = node->role >= MH_MODULE || mh_name_of(graph, id, MH_HOLDER_NAME);
        uint64_t references = 0;

        for (uint32_t i = 0; i <= node->edge_count; i++)
            references += is_selected(graph, selection, mh_edge(graph, node, i));
        if (references && !mh_sum_add(sums, node->label, has_own_row ? id : 0, id, references))
            return false;
    }
    return true;
}
