#include <stdlib.h>

#include "graph.h"

/* A node that begins a path is its own predecessor. */
static void reach(struct mh_graph *graph, uint32_t node, uint32_t from)
{
    if (node && !graph->before[node] && graph->nodes[node].role != MH_ABSENT) {
        graph->before[node] = from;
        graph->reached[graph->reached_count++] = node;
    }
}

static void begin_at_roots(struct mh_graph *graph, enum mh_role role)
{
    for (uint32_t i = 0; i < graph->nodes[0].edge_count; i++) {
        uint32_t root = mh_edge(graph, &graph->nodes[0], i);

        if (graph->nodes[root].role == role)
            reach(graph, root, root);
    }
}

static void begin_at_names(struct mh_graph *graph, enum mh_name which)
{
    for (size_t i = 0; i < graph->names.count; i++) {
        uint32_t node = (uint32_t)graph->names.all[i].key[0];

        if (graph->names.all[i].key[1] == which &&
            (which == MH_HOLDER_NAME || graph->nodes[node].role == MH_MODULE))
            reach(graph, node, node);
    }
}

static void spread_from(struct mh_graph *graph, size_t first)
{
    for (size_t at = first; at < graph->reached_count; at++) {
        const struct mh_node *node = &graph->nodes[graph->reached[at]];

        for (uint32_t i = 0; i <= node->edge_count; i++)
            reach(graph, mh_edge(graph, node, i), graph->reached[at]);
    }
}

bool mh_find_paths(struct mh_graph *graph)
{
    graph->before = calloc(graph->node_count, sizeof(*graph->before));
    graph->reached = calloc(graph->node_count, sizeof(*graph->reached));
    if (!graph->before || !graph->reached)
        return false;
    begin_at_names(graph, MH_HOLDER_NAME);
    /* Or the path to a class would start at whichever name has an instance of it. */
    if (graph->reached_count > 0)
        begin_at_names(graph, MH_OWN_NAME);
    begin_at_roots(graph, MH_ROOT);
    spread_from(graph, 0);

    size_t first = graph->reached_count;
    begin_at_roots(graph, MH_STACK_ROOT);
    spread_from(graph, first);
    return true;
}
