#include "graph.h"

#include <stdlib.h>

uint32_t mh_name_of(const struct mh_graph *graph, uint32_t node, enum mh_name which)
{
    const struct mh_sum *name = mh_sum_find(&graph->names, node, which);

    return name ? name->example : 0;
}

void mh_graph_free(struct mh_graph *graph)
{
    void *arrays[] = {graph->nodes,          graph->edges,    graph->origins,
                      graph->fingerprints,   graph->retained, graph->first_dominated,
                      graph->next_dominated, graph->before,   graph->reached};

    for (size_t i = 0; i < sizeof(arrays) / sizeof(*arrays); i++)
        free(arrays[i]);
    mh_strings_free(&graph->strings);
    mh_strings_free(&graph->kinds);
    mh_sums_free(&graph->sites);
    mh_sums_free(&graph->names);
    *graph = (struct mh_graph){0};
}
