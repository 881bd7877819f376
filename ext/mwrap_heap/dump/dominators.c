/*
 * Dominators by Lengauer and Tarjan's algorithm, with path compression and no recursion. The arrays
 * are indexed by depth-first number, from 1, and hold such numbers. `number` and `node` convert
 * between those and the graph's nodes.
 */
#include <stdlib.h>

#include "graph.h"

struct work {
    struct mh_graph *graph;
    uint32_t count;
    uint32_t *number; /* by node; 0 if it is not reached */
    uint32_t *node;
    uint32_t *parent;
    uint32_t *semi;       /* the semidominator */
    uint32_t *source_end; /* where each node's part of `sources` ends */
    uint32_t *sources;    /* predecessors whose number is higher */
    uint32_t *ancestor;
    uint32_t *best;
    uint32_t *bucket;    /* the first node whose semidominator is this one */
    uint32_t *dominator; /* until it is known, the next node in the same bucket */
    uint32_t *stack;
};

static bool allocate(uint32_t **array, size_t count)
{
    *array = calloc(count + 2, sizeof(**array));
    return *array != NULL;
}

static void release(uint32_t **array)
{
    free(*array);
    *array = NULL;
}

/* `stack` holds the next edge to follow, for each node on the current path. */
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

/*
 * An edge from a lower number can only lower the semidominator, so that is done at once. The other
 * edges are counted, or stored if `sources` has been allocated.
 */
static void scan_edges(struct work *work)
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

/* The second scan may store fewer edges than the first counted. The unused entries stay 0. */
static bool gather_sources(struct work *work)
{
    uint64_t total = 0;

    if (!allocate(&work->source_end, work->count))
        return false;
    scan_edges(work);
    for (uint32_t i = 0; i <= work->count; i++) {
        uint32_t count = work->source_end[i];

        work->source_end[i] = (uint32_t)total;
        total += count;
    }
    if (total > UINT32_MAX || !allocate(&work->sources, total))
        return false;
    scan_edges(work);
    return true;
}

/* The paper's EVAL: the processed ancestor that has the lowest semidominator. */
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
        work->dominator[current] = work->bucket[work->semi[current]];
        work->bucket[work->semi[current]] = current;
        work->ancestor[current] = parent;
        work->best[current] = current;
        for (uint32_t member; (member = work->bucket[parent]);) {
            uint32_t best = evaluate(work, member);

            work->bucket[parent] = work->dominator[member];
            work->dominator[member] = work->semi[best] < work->semi[member] ? best : parent;
        }
    }
    for (uint32_t current = 2; current <= work->count; current++) {
        if (work->dominator[current] != work->semi[current])
            work->dominator[current] = work->dominator[work->dominator[current]];
    }
}

static bool sum_retained(const struct work *work)
{
    struct mh_graph *graph = work->graph;

    graph->retained = calloc(graph->node_count, sizeof(*graph->retained));
    if (graph->native.count)
        graph->retained_native = calloc(graph->node_count, sizeof(*graph->retained_native));
    if (!graph->retained || (graph->native.count && !graph->retained_native) ||
        !allocate(&graph->first_dominated, graph->node_count) ||
        !allocate(&graph->next_dominated, graph->node_count))
        return false;
    for (uint32_t current = work->count; current > 1; current--) {
        uint32_t node = work->node[current];
        uint32_t above = work->node[work->dominator[current]];

        if (graph->retained_native) {
            uint64_t native = mh_native_bytes(graph, node);

            graph->retained[node] += native;
            graph->retained_native[node] += native;
            graph->retained_native[above] += graph->retained_native[node];
        }
        graph->retained[node] += graph->nodes[node].bytes;
        graph->retained[above] += graph->retained[node];
        graph->next_dominated[node] = graph->first_dominated[above];
        graph->first_dominated[above] = node;
    }
    return true;
}

/* Each array is freed as early as possible, since they make up most of the peak memory. */
bool mh_find_dominators(struct mh_graph *graph)
{
    struct work work = {graph};
    size_t count = graph->node_count;
    bool has_memory = allocate(&work.number, count) && allocate(&work.node, count) &&
                      allocate(&work.parent, count) && allocate(&work.semi, count) &&
                      allocate(&work.stack, count);

    if (has_memory)
        number_depth_first(&work);
    has_memory = has_memory && gather_sources(&work);
    release(&work.number);
    has_memory = has_memory && allocate(&work.ancestor, count) && allocate(&work.best, count) &&
                 allocate(&work.bucket, count) && allocate(&work.dominator, count);
    if (has_memory)
        find_immediate_dominators(&work);

    uint32_t **finished[] = {&work.parent,   &work.semi, &work.source_end, &work.sources,
                             &work.ancestor, &work.best, &work.bucket,     &work.stack};
    for (size_t i = 0; i < sizeof(finished) / sizeof(*finished); i++)
        release(finished[i]);
    has_memory = has_memory && sum_retained(&work);
    release(&work.node);
    release(&work.dominator);
    return has_memory;
}
