/* The methods of Mwrap::Heap::Graph that find or describe single nodes. */
#include "graph_class.h"

static VALUE text_value(const struct mh_graph *graph, uint64_t number)
{
    struct mh_text text = mh_string(&graph->strings, (uint32_t)number);

    return number ? rb_str_new(text.bytes, (long)text.length) : Qnil;
}

/* Address, role, bytes, label, own name, and holder's name. */
static VALUE describe(VALUE self, VALUE number)
{
    const struct mh_graph *graph = mh_graph_of(self);
    uint32_t id = mh_node_in(graph, number);
    struct mh_node node = graph->nodes[id];

    return rb_ary_new_from_args(6, ULL2NUM(node.address), INT2FIX(node.role),
                                ULL2NUM((uint64_t)node.bytes), text_value(graph, node.label),
                                text_value(graph, mh_name_of(graph, id, MH_OWN_NAME)),
                                text_value(graph, mh_name_of(graph, id, MH_HOLDER_NAME)));
}

/* File, line and generation, each nil if it is not known. */
static VALUE origin(VALUE self, VALUE number)
{
    const struct mh_graph *graph = mh_graph_of(self);
    struct mh_origin found = mh_origin_of(graph, mh_node_in(graph, number));
    const struct mh_sum *site = found.site ? &graph->sites.all[found.site - 1] : NULL;

    return rb_ary_new_from_args(3, site ? text_value(graph, site->key[0]) : Qnil,
                                site ? INT2NUM((int)site->key[1]) : Qnil,
                                found.generation ? UINT2NUM(found.generation - 1) : Qnil);
}

static VALUE of_kind(VALUE self, VALUE name)
{
    StringValue(name);

    struct mh_graph *graph = mh_graph_of(self);
    uint32_t kind = mh_string_number(
        &graph->kinds, (struct mh_text){RSTRING_PTR(name), (size_t)RSTRING_LEN(name)});
    VALUE nodes = rb_ary_new();

    for (uint32_t node = 1; kind && node < graph->node_count; node++) {
        if (graph->nodes[node].kind == kind)
            rb_ary_push(nodes, UINT2NUM(node));
    }
    return nodes;
}

static VALUE find(VALUE self, VALUE address)
{
    uint64_t wanted = NUM2ULL(address);
    const struct mh_graph *graph = mh_graph_of(self);

    for (uint32_t node = 1; node < graph->node_count; node++) {
        if (graph->nodes[node].address == wanted && mh_is_object(&graph->nodes[node]))
            return UINT2NUM(node);
    }
    return Qnil;
}

static VALUE references(VALUE self, VALUE number)
{
    const struct mh_graph *graph = mh_graph_of(self);
    const struct mh_node *node = &graph->nodes[mh_node_in(graph, number)];
    VALUE targets = rb_ary_new_capa(node->edge_count);

    for (uint32_t i = 0; i < node->edge_count; i++)
        rb_ary_push(targets, UINT2NUM(mh_edge(graph, node, i)));
    return targets;
}

static const struct mh_graph *with_dominators(VALUE self)
{
    struct mh_graph *graph = mh_graph_of(self);

    mh_need_memory(self, graph->retained || mh_find_dominators(graph));
    return graph;
}

static VALUE retained(VALUE self, VALUE number)
{
    const struct mh_graph *graph = with_dominators(self);

    return ULL2NUM(graph->retained[mh_node_in(graph, number)]);
}

static int by_retained(const void *first, const void *second, void *retained)
{
    uint32_t a = *(const uint32_t *)first;
    uint32_t b = *(const uint32_t *)second;
    const uint64_t *bytes = retained;

    return bytes[a] != bytes[b] ? (bytes[a] < bytes[b]) - (bytes[a] > bytes[b]) : (a > b) - (a < b);
}

/* Of those that it directly dominates, so many that retain most, largest first. */
static VALUE dominated(VALUE self, VALUE number, VALUE limit)
{
    size_t most = NUM2UINT(limit);
    const struct mh_graph *graph = with_dominators(self);
    uint32_t first = graph->first_dominated[mh_node_in(graph, number)];
    size_t room = 0;

    for (uint32_t node = first; node && room <= 2 * most; node = graph->next_dominated[node])
        room++;

    VALUE buffer;
    uint32_t *best = ALLOCV_N(uint32_t, buffer, room + 1);
    size_t count = 0;
    uint64_t least = 0;

    for (uint32_t node = first; node; node = graph->next_dominated[node]) {
        if (graph->retained[node] >= least && graph->nodes[node].role != MH_ABSENT)
            best[count++] = node;
        if (count > 2 * most) {
            qsort_r(best, count, sizeof(*best), by_retained, graph->retained);
            least = graph->retained[best[most]] + 1;
            count = most;
        }
    }
    qsort_r(best, count, sizeof(*best), by_retained, graph->retained);

    VALUE nodes = rb_ary_new();
    for (size_t i = 0; i < count && i < most; i++)
        rb_ary_push(nodes, UINT2NUM(best[i]));
    ALLOCV_END(buffer);
    return nodes;
}

/* From a root or a name. Empty if there is none. */
static VALUE path(VALUE self, VALUE number)
{
    const struct mh_graph *graph = mh_with_paths(self);
    VALUE nodes = rb_ary_new();

    for (uint32_t node = mh_node_in(graph, number), last = 0; graph->before[node] && node != last;
         last = node, node = graph->before[node])
        rb_ary_push(nodes, UINT2NUM(node));
    return rb_ary_reverse(nodes);
}

void mh_define_node_methods(VALUE graph)
{
    rb_define_method(graph, "describe", describe, 1);
    rb_define_method(graph, "origin", origin, 1);
    rb_define_method(graph, "of_kind", of_kind, 1);
    rb_define_method(graph, "find", find, 1);
    rb_define_method(graph, "references", references, 1);
    rb_define_method(graph, "retained", retained, 1);
    rb_define_method(graph, "dominated", dominated, 2);
    rb_define_method(graph, "path", path, 1);
}
