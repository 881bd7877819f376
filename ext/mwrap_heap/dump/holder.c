/* Follows most of some sites' bytes down the tree of shortest paths, until they fan out. */
#include <stdlib.h>

#include "graph.h"

/* The search goes on into a part that has one in this many of the bytes, and several samples. */
enum { PARTS = 3, LEAST_SAMPLES = 3 };

/* Of a node and all below it. */
struct weight {
    uint64_t bytes;
    uint64_t older;
    uint32_t samples;
    uint32_t heaviest; /* child */
};

static int compare_sites(const void *first, const void *second)
{
    uint32_t a = *(const uint32_t *)first;
    uint32_t b = *(const uint32_t *)second;

    return (a > b) - (a < b);
}

/* A line that leaks has often made innocent memory before, so what is new decides. */
static void weigh(const struct mh_graph *graph, const uint32_t *sites, size_t count,
                  struct weight *weights, struct mh_holder *holder)
{
    const struct mh_made *end = graph->made + graph->made_count;
    bool any_new = false;

    for (const struct mh_made *made = graph->made; made < end && !any_new; made++)
        any_new = made->is_new && bsearch(&made->site, sites, count, sizeof(*sites), compare_sites);
    for (const struct mh_made *made = graph->made; made < end; made++) {
        struct weight none = {0};
        struct weight *weight =
            made->node && graph->predecessor[made->node] ? &weights[made->node] : &none;

        if (!bsearch(&made->site, sites, count, sizeof(*sites), compare_sites))
            continue;
        if (made->is_table) {
            holder->older += made->bytes;
            holder->in_tables += made->is_new ? made->bytes : 0;
        } else if (any_new && !made->is_new) {
            holder->older += made->bytes;
            weight->older += made->bytes;
        } else {
            holder->counted += made->bytes;
            weight->bytes += made->bytes;
            weight->samples++;
        }
    }
}

/* Node 0 stands above the first node of each path. */
static void sum_upwards(const struct mh_graph *graph, struct weight *weights)
{
    for (size_t at = graph->reached_count; at-- > 0;) {
        uint32_t node = graph->reached[at];
        struct weight *above =
            &weights[graph->predecessor[node] == node ? 0 : graph->predecessor[node]];

        above->older += weights[node].older;
        if (!weights[node].samples)
            continue;
        above->bytes += weights[node].bytes;
        above->samples += weights[node].samples;
        if (!above->heaviest || weights[node].bytes >= weights[above->heaviest].bytes)
            above->heaviest = node;
    }
}

static bool leads_on(const struct weight *weights, uint32_t node)
{
    const struct weight *part = &weights[weights[node].heaviest];

    return weights[node].heaviest &&
           (!node || part->bytes == weights[node].bytes ||
            (part->samples >= LEAST_SAMPLES && part->bytes * PARTS >= weights[node].bytes));
}

/* In a linked list every node leads on, so the list's head is taken. */
static bool repeats(const struct mh_graph *graph, uint32_t node)
{
    enum { LONGEST_CYCLE = 4, REPEATS = 8 };
    unsigned alike = 0;
    uint32_t above = node;

    for (unsigned step = 0; step < LONGEST_CYCLE * REPEATS && graph->predecessor[above] != above;
         step++) {
        above = graph->predecessor[above];
        alike += graph->nodes[above].label == graph->nodes[node].label;
    }
    return alike >= REPEATS;
}

static uint32_t head_of_list(const struct mh_graph *graph, uint32_t member)
{
    uint32_t head = member;

    for (uint32_t node = member; graph->predecessor[node] != node;) {
        node = graph->predecessor[node];
        head = graph->nodes[node].label == graph->nodes[member].label ? node : head;
    }
    return head;
}

/* One sample may outweigh each of a thousand others, so the example is of the heaviest class. */
static bool choose_by_class(const struct mh_graph *graph, struct weight *weights, uint32_t holder)
{
    struct mh_sums classes = {0};
    bool has_memory = true;
    uint64_t most = 0;

    for (uint32_t node = 1; has_memory && node < graph->node_count; node++) {
        if (node != holder && graph->predecessor[node] == holder && weights[node].samples)
            has_memory =
                mh_sum_add(&classes, graph->nodes[node].label, 0, node, weights[node].bytes);
    }
    for (size_t i = 0; i < classes.count; i++) {
        if (classes.all[i].bytes > most) {
            most = classes.all[i].bytes;
            weights[holder].heaviest = classes.all[i].example;
        }
    }
    mh_sums_free(&classes);
    return has_memory;
}

/* An instance that keeps an old copy of its class is small, but may happen to be the sample. */
static uint32_t with_old_class(const struct mh_graph *graph, uint32_t object)
{
    uint32_t klass = graph->nodes[object].klass;

    return graph->predecessor[klass] == object && mh_name_of(graph, klass, MH_DETAIL) ? klass
                                                                                      : object;
}

bool mh_find_holder(const struct mh_graph *graph, const uint32_t *sites, size_t count,
                    struct mh_holder *holder)
{
    struct weight *weights = calloc(graph->node_count, sizeof(*weights));

    *holder = (struct mh_holder){0};
    if (!weights)
        return false;
    if (graph->made)
        weigh(graph, sites, count, weights, holder);
    sum_upwards(graph, weights);
    holder->held = weights[0].bytes;

    bool is_shared = true;
    bool has_memory = true;

    while (weights[holder->example].heaviest) {
        if (is_shared && !leads_on(weights, holder->example)) {
            is_shared = false;
            has_memory = choose_by_class(graph, weights, holder->example);
        }

        uint32_t next = weights[holder->example].heaviest;

        holder->example = next;
        holder->node = is_shared ? next : holder->node;
        if (repeats(graph, next)) {
            holder->node = is_shared ? head_of_list(graph, next) : holder->node;
            break;
        }
    }
    if (holder->example != holder->node)
        holder->example = with_old_class(graph, holder->example);
    holder->here = weights[holder->node].bytes;
    holder->older_here = weights[holder->node].older;
    free(weights);
    return has_memory;
}
