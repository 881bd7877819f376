#include "graph.h"

#include <stdlib.h>

uint32_t mh_name_of(const struct mh_graph *graph, uint32_t node, enum mh_name which)
{
    const struct mh_sum *name = mh_sum_find(&graph->names, node, which);

    return name ? name->example : 0;
}

bool mh_is_of_kind(const struct mh_graph *graph, uint32_t node, const char *kind)
{
    return graph->nodes[node].kind &&
           mh_text_is(mh_string(&graph->kinds, graph->nodes[node].kind), kind);
}

bool mh_is_in_constant(const struct mh_graph *graph, uint32_t node)
{
    return graph->nodes[node].role == MH_MODULE && mh_name_of(graph, node, MH_OWN_NAME) &&
           !mh_name_of(graph, node, MH_DETAIL);
}

uint64_t mh_native_bytes(const struct mh_graph *graph, uint32_t node)
{
    const struct mh_sum *native = mh_sum_find(&graph->native, node, 0);

    return native ? native->bytes : 0;
}

void mh_graph_free(struct mh_graph *graph)
{
    void *arrays[] = {graph->nodes,           graph->edges,       graph->origins,
                      graph->fingerprints,    graph->retained,    graph->first_dominated,
                      graph->next_dominated,  graph->predecessor, graph->reached,
                      graph->retained_native, graph->made};

    for (size_t i = 0; i < sizeof(arrays) / sizeof(*arrays); i++)
        free(arrays[i]);
    mh_strings_free(&graph->strings);
    mh_strings_free(&graph->kinds);
    mh_sums_free(&graph->sites);
    mh_sums_free(&graph->names);
    mh_sums_free(&graph->native);
    *graph = (struct mh_graph){0};
}

static void reach(struct mh_graph *graph, uint32_t node, uint32_t from)
{
    if (node && !graph->predecessor[node] && graph->nodes[node].role != MH_ABSENT) {
        graph->predecessor[node] = from;
        graph->reached[graph->reached_count++] = node;
    }
}

/* A word on a machine stack may be stale, and a JIT refers to every method that it has compiled. */
static bool is_last_resort(const struct mh_graph *graph, uint32_t root)
{
    struct mh_text name = mh_string(&graph->strings, mh_name_of(graph, root, MH_OWN_NAME));

    return graph->nodes[root].role == MH_STACK_ROOT || mh_text_is(name, "YJIT") ||
           mh_text_is(name, "ZJIT");
}

static void start_at_roots(struct mh_graph *graph, bool of_last_resort)
{
    for (uint32_t i = 0; i < graph->nodes[0].edge_count; i++) {
        uint32_t root = mh_edge(graph, &graph->nodes[0], i);

        if (is_last_resort(graph, root) == of_last_resort)
            reach(graph, root, root);
    }
}

static void start_at_names(struct mh_graph *graph, enum mh_name which)
{
    for (size_t i = 0; i < graph->names.count; i++) {
        uint32_t node = (uint32_t)graph->names.all[i].key[0];

        if (graph->names.all[i].key[1] == which &&
            (which == MH_HOLDER_NAME || mh_is_in_constant(graph, node)))
            reach(graph, node, node);
    }
}

static void follow_edges(struct mh_graph *graph, uint32_t number)
{
    const struct mh_node *node = &graph->nodes[number];

    for (uint32_t i = 0; i <= node->edge_count; i++)
        reach(graph, mh_edge(graph, node, i), number);
}

static void search_from(struct mh_graph *graph, size_t first)
{
    for (size_t at = first; at < graph->reached_count; at++)
        follow_edges(graph, graph->reached[at]);
}

/* Each fiber has a machine stack of its own, with stale words. */
static bool is_unnamed_fiber(const struct mh_graph *graph, uint32_t node)
{
    return mh_is_of_kind(graph, node, "DATA fiber") && !mh_name_of(graph, node, MH_HOLDER_NAME);
}

static void search_with_fibers_last(struct mh_graph *graph)
{
    for (size_t at = 0; at < graph->reached_count; at++) {
        if (!is_unnamed_fiber(graph, graph->reached[at]))
            follow_edges(graph, graph->reached[at]);
    }

    size_t first = graph->reached_count;

    for (size_t at = 0; at < first; at++) {
        if (is_unnamed_fiber(graph, graph->reached[at]))
            follow_edges(graph, graph->reached[at]);
    }
    search_from(graph, first);
}

bool mh_find_paths(struct mh_graph *graph)
{
    graph->predecessor = calloc(graph->node_count, sizeof(*graph->predecessor));
    graph->reached = calloc(graph->node_count, sizeof(*graph->reached));
    if (!graph->predecessor || !graph->reached)
        return false;
    start_at_names(graph, MH_HOLDER_NAME);
    /* Otherwise the path to a class would go through a variable that holds an instance of it. */
    if (graph->reached_count > 0)
        start_at_names(graph, MH_OWN_NAME);
    start_at_roots(graph, false);
    search_with_fibers_last(graph);

    size_t first = graph->reached_count;
    start_at_roots(graph, true);
    search_from(graph, first);
    return true;
}
