/*
 * Lengauer and Tarjan's algorithm, with path compression and no recursion. Except in `node` and
 * `number`, nodes go by their depth-first numbers, from 1.
 */
#include <stdlib.h>

#include "graph.h"

struct work {
    struct mh_graph *graph;
    uint32_t count;
    uint32_t *number; /* by node; 0 if it is not reached */
    uint32_t *node;
    uint32_t *parent;
    uint32_t *semi;
    uint32_t *source_end; /* where each one's sources end */
    uint32_t *sources;    /* of edges from a higher number */
    uint32_t *ancestor;
    uint32_t *best;
    uint32_t *waiting;   /* the first of those whose semidominator this is */
    uint32_t *dominator; /* while it waits, the next that does */
    uint32_t *stack;
};

static bool allot(uint32_t **array, size_t count)
{
    *array = calloc(count + 2, sizeof(**array));
    return *array != NULL;
}

static void drop(uint32_t **array)
{
    free(*array);
    *array = NULL;
}

/* `stack` holds the next edge of each node on the way down. */
static void number_depth_first(struct work *work)
{
    const struct mh_graph *graph = work->graph;
    size_t depth = 0;

    work->number[0] = work->count = 1;
    for (uint32_t current = 1; current;) {
        const struct mh_node *node = &graph->nodes[work->node[current]];

        if (work->stack[depth] > node->edge_count) {
            current = work->parent[current];
            depth--;
            continue;
        }

        uint32_t target = mh_edge(graph, node, work->stack[depth]++);
        if (!work->number[target]) {
            work->number[target] = ++work->count;
            work->node[work->count] = target;
            work->semi[work->count] = work->parent[work->count] = current;
            current = work->count;
            work->stack[++depth] = 0;
        }
    }
}

/* An edge from a lower number needs no more than to lower the semidominator. */
static void pass_over_edges(struct work *work)
{
    const struct mh_graph *graph = work->graph;

    for (uint32_t id = 0; id < graph->node_count; id++) {
        uint32_t source = work->number[id];

        for (uint32_t i = 0; source && i <= graph->nodes[id].edge_count; i++) {
            uint32_t target = work->number[mh_edge(graph, &graph->nodes[id], i)];

            if (source < work->semi[target])
                work->semi[target] = source;
            else if (source > target && work->semi[target] > 1 && work->sources)
                work->sources[work->source_end[target]++] = source;
            else if (source > target && work->semi[target] > 1)
                work->source_end[target]++;
        }
    }
}

/* The second pass may find fewer sources than the first. It leaves zeros for the rest. */
static bool gather_sources(struct work *work)
{
    uint64_t total = 0;

    if (!allot(&work->source_end, work->count))
        return false;
    pass_over_edges(work);
    for (uint32_t i = 0; i <= work->count; i++) {
        uint32_t count = work->source_end[i];

        work->source_end[i] = (uint32_t)total;
        total += count;
    }
    if (total > UINT32_MAX || !allot(&work->sources, total))
        return false;
    pass_over_edges(work);
    return true;
}

/* The one with the lowest semidominator on the way up from here, among those that are done. */
static uint32_t evaluate(const struct work *work, uint32_t start)
{
    size_t depth = 0;

    if (!work->ancestor[start])
        return start;
    for (uint32_t up = start; work->ancestor[work->ancestor[up]]; up = work->ancestor[up])
        work->stack[depth++] = up;
    while (depth-- > 0) {
        uint32_t lower = work->stack[depth];
        uint32_t upper = work->ancestor[lower];

        if (work->semi[work->best[upper]] < work->semi[work->best[lower]])
            work->best[lower] = work->best[upper];
        work->ancestor[lower] = work->ancestor[upper];
    }
    return work->best[start];
}

static void find_immediate_dominators(const struct work *work)
{
    for (uint32_t current = work->count; current > 1; current--) {
        uint32_t parent = work->parent[current];

        for (uint32_t i = work->source_end[current - 1]; i < work->source_end[current]; i++) {
            uint32_t semi =
                work->sources[i] ? work->semi[evaluate(work, work->sources[i])] : current;

            if (semi < work->semi[current])
                work->semi[current] = semi;
        }
        work->dominator[current] = work->waiting[work->semi[current]];
        work->waiting[work->semi[current]] = current;
        work->ancestor[current] = parent;
        work->best[current] = current;
        for (uint32_t waiter; (waiter = work->waiting[parent]);) {
            uint32_t best = evaluate(work, waiter);

            work->waiting[parent] = work->dominator[waiter];
            work->dominator[waiter] = work->semi[best] < work->semi[waiter] ? best : parent;
        }
    }
    for (uint32_t current = 2; current <= work->count; current++) {
        if (work->dominator[current] != work->semi[current])
            work->dominator[current] = work->dominator[work->dominator[current]];
    }
}

static bool add_up(const struct work *work)
{
    struct mh_graph *graph = work->graph;

    graph->retained = calloc(graph->node_count, sizeof(*graph->retained));
    if (!graph->retained || !allot(&graph->first_dominated, graph->node_count) ||
        !allot(&graph->next_dominated, graph->node_count))
        return false;
    for (uint32_t current = work->count; current > 1; current--) {
        uint32_t node = work->node[current];
        uint32_t above = work->node[work->dominator[current]];

        graph->retained[node] += graph->nodes[node].bytes;
        graph->retained[above] += graph->retained[node];
        graph->next_dominated[node] = graph->first_dominated[above];
        graph->first_dominated[above] = node;
    }
    return true;
}

/* Arrays go as soon as they are done with, since they are most of the peak. */
bool mh_find_dominators(struct mh_graph *graph)
{
    struct work work = {graph};
    size_t count = graph->node_count;
    bool going = allot(&work.number, count) && allot(&work.node, count) &&
                 allot(&work.parent, count) && allot(&work.semi, count) &&
                 allot(&work.stack, count);

    if (going)
        number_depth_first(&work);
    going = going && gather_sources(&work);
    drop(&work.number);
    going = going && allot(&work.ancestor, count) && allot(&work.best, count) &&
            allot(&work.waiting, count) && allot(&work.dominator, count);
    if (going)
        find_immediate_dominators(&work);

    uint32_t **spent[] = {&work.parent,   &work.semi, &work.source_end, &work.sources,
                          &work.ancestor, &work.best, &work.waiting,    &work.stack};
    for (size_t i = 0; i < sizeof(spent) / sizeof(*spent); i++)
        drop(spent[i]);
    going = going && add_up(&work);
    drop(&work.node);
    drop(&work.dominator);
    return going;
}
