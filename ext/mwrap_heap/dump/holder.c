/* Follows most of some sites' bytes down the tree of shortest paths, until they fan out. */
#include <stdlib.h>

#include "graph.h"

/* The search goes on into a part that has one in this many of the bytes, and several samples. */
enum { PARTS = 3, LEAST_SAMPLES = 3 };
/* The way to the example goes on into a class that has one in this many. */
enum { EXAMPLE_PARTS = 5 };
/* The search stops above a collection's member if its like have one in this many. */
enum { SHARED_PARTS = 4 };

/* Of a node and all below it. */
struct weight {
    uint64_t bytes;
    uint64_t older;
    uint32_t samples;
    /* Lists of the children that have samples. */
    uint32_t child;
    uint32_t sibling;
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
        weights[node].sibling = above->child;
        above->child = node;
    }
}

static uint32_t heaviest(const struct weight *weights, uint32_t first)
{
    uint32_t most = first;

    for (uint32_t node = first; node; node = weights[node].sibling)
        most = weights[node].bytes > weights[most].bytes ? node : most;
    return most;
}

/* A way cannot tell a list for each of a few keys from the others, so they are one holder. */
static bool is_one_of_several(const struct mh_graph *graph, const struct weight *weights,
                              uint32_t member)
{
    uint32_t above = graph->predecessor[member];
    uint64_t others = 0;

    if (mh_name_of(graph, member, MH_DETAIL) ||
        !(mh_is_of_kind(graph, above, "ARRAY") || mh_is_of_kind(graph, above, "HASH")))
        return false;
    for (uint32_t node = weights[above].child; node; node = weights[node].sibling) {
        if (node != member && graph->nodes[node].label == graph->nodes[member].label)
            others += weights[node].bytes;
    }
    return others * SHARED_PARTS >= weights[above].bytes;
}

static bool leads_on(const struct mh_graph *graph, const struct weight *weights, uint32_t node)
{
    uint32_t next = heaviest(weights, weights[node].child);
    const struct weight *part = &weights[next];

    if (!next || !node || part->bytes == weights[node].bytes)
        return next;
    return part->samples >= LEAST_SAMPLES && part->bytes * PARTS >= weights[node].bytes &&
           !is_one_of_several(graph, weights, next);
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

/* The last node that most of the bytes share. */
static uint32_t fanning_out(const struct mh_graph *graph, const struct weight *weights)
{
    uint32_t node = 0;

    while (leads_on(graph, weights, node) && !(node && repeats(graph, node)))
        node = heaviest(weights, weights[node].child);
    return node;
}

/* Joins the children of a list of nodes into one list. */
static uint32_t children_of(struct weight *weights, uint32_t first)
{
    uint32_t children = 0;

    for (uint32_t parent = first; parent; parent = weights[parent].sibling) {
        while (weights[parent].child) {
            uint32_t child = weights[parent].child;

            weights[parent].child = weights[child].sibling;
            weights[child].sibling = children;
            children = child;
        }
    }
    return children;
}

/* Drops all but the heaviest class from a list, and returns false if out of memory. */
static bool keep_heaviest_class(const struct mh_graph *graph, struct weight *weights,
                                uint32_t *first, uint64_t *bytes)
{
    struct mh_sums classes = {0};
    bool has_memory = true;
    uint64_t label = 0;

    for (uint32_t node = *first; has_memory && node; node = weights[node].sibling)
        has_memory = mh_sum_add(&classes, graph->nodes[node].label, 0, node, weights[node].bytes);
    *bytes = 0;
    for (size_t i = 0; i < classes.count; i++) {
        if (classes.all[i].bytes > *bytes) {
            *bytes = classes.all[i].bytes;
            label = graph->nodes[classes.all[i].example].label;
        }
    }
    mh_sums_free(&classes);
    for (uint32_t *link = first; *link;) {
        if (graph->nodes[*link].label == label)
            link = &weights[*link].sibling;
        else
            *link = weights[*link].sibling;
    }
    return has_memory;
}

/*
 * One member of a collection shows only which of its objects had a sample. So all members are
 * followed together, into the heaviest class at each step, while that has a good part of the bytes.
 */
static bool find_example(const struct mh_graph *graph, struct weight *weights,
                         struct mh_holder *holder)
{
    uint32_t members = weights[holder->example].child;
    uint64_t above = 0;

    while (members && !repeats(graph, holder->example)) {
        uint64_t bytes = 0;

        if (!keep_heaviest_class(graph, weights, &members, &bytes))
            return false;
        if (!members || bytes * EXAMPLE_PARTS < above)
            break;
        holder->example = heaviest(weights, members);
        above = bytes;
        members = children_of(weights, members);
    }
    return true;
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
    holder->example = fanning_out(graph, weights);
    holder->node = holder->example;

    bool has_memory = true;

    if (holder->node && repeats(graph, holder->node))
        holder->node = head_of_list(graph, holder->node);
    else
        has_memory = find_example(graph, weights, holder);
    if (holder->example != holder->node)
        holder->example = with_old_class(graph, holder->example);
    holder->here = weights[holder->node].bytes;
    holder->older_here = weights[holder->node].older;
    free(weights);
    return has_memory;
}
