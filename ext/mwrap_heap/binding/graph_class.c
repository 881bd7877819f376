/* Mwrap::Heap::Graph, the internal class behind Mwrap::Heap::Dump. Nodes are Integers. */
#include "../dump/reader.h"
#include "binding.h"

struct wrapper {
    struct mh_reader reader;
    enum { READING, READY, CLOSED } stage;
    struct mh_sums sums; /* kept here so that an exception cannot leak them */
};

static void release(void *argument)
{
    struct wrapper *wrapper = argument;

    mh_reader_free(&wrapper->reader);
    mh_sums_free(&wrapper->sums);
    wrapper->stage = CLOSED;
}

static void destroy(void *wrapper)
{
    release(wrapper);
    ruby_xfree(wrapper);
}

static const rb_data_type_t graph_type = {"mwrap/heap_graph", {NULL, destroy}};

static VALUE allocate(VALUE klass)
{
    return rb_data_typed_object_zalloc(klass, sizeof(struct wrapper), &graph_type);
}

static struct wrapper *unwrap(VALUE self, unsigned stage)
{
    struct wrapper *wrapper = rb_check_typeddata(self, &graph_type);

    if (wrapper->stage != stage)
        rb_raise(rb_eRuntimeError, "the heap graph is not in a state for that");
    return wrapper;
}

static struct mh_graph *graph_of(VALUE self)
{
    return &unwrap(self, READY)->reader.builder.graph;
}

static uint32_t checked_node(const struct mh_graph *graph, VALUE number)
{
    if (NUM2ULONG(number) >= graph->node_count)
        rb_raise(rb_eIndexError, "no such node");
    return NUM2UINT(number);
}

static void check_memory(VALUE self, bool has_memory)
{
    if (!has_memory) {
        release(DATA_PTR(self));
        rb_memerror();
    }
}

static VALUE initialize(VALUE self, VALUE keeps_fingerprints)
{
    struct mh_builder *builder = &unwrap(self, READING)->reader.builder;

    builder->keeps_fingerprints = RTEST(keeps_fingerprints) && !builder->graph.nodes;
    return self;
}

static VALUE problem_value(struct wrapper *wrapper, const char *problem)
{
    if (problem)
        release(wrapper);
    return problem ? rb_str_new_cstr(problem) : Qnil;
}

/* Returns nil, or [line number, error message]. */
static VALUE feed(VALUE self, VALUE bytes)
{
    StringValue(bytes);

    struct wrapper *wrapper = unwrap(self, READING);
    const char *problem =
        mh_reader_feed(&wrapper->reader, RSTRING_PTR(bytes), (size_t)RSTRING_LEN(bytes));
    VALUE line = ULL2NUM(mh_reader_bad_line(&wrapper->reader));

    return problem ? rb_assoc_new(line, problem_value(wrapper, problem)) : Qnil;
}

static VALUE finish(VALUE self)
{
    struct wrapper *wrapper = unwrap(self, READING);

    wrapper->stage = READY;
    return problem_value(wrapper, mh_reader_finish(&wrapper->reader));
}

static VALUE close_graph(VALUE self)
{
    release(rb_check_typeddata(self, &graph_type));
    return Qnil;
}

static VALUE totals(VALUE self)
{
    const struct mh_reader *reader = &unwrap(self, READY)->reader;
    const struct mh_builder *builder = &reader->builder;

    return rb_ary_new_from_args(
        9, ULL2NUM(builder->objects), ULL2NUM(builder->bytes), ULL2NUM(builder->roots),
        ULL2NUM(builder->repeated), ULL2NUM(builder->absent), ULL2NUM(reader->markers),
        INT2FIX(reader->ends_mid_line), ULL2NUM(reader->skipped), ULL2NUM(reader->first_skipped));
}

static const struct mh_graph *with_paths(VALUE self)
{
    struct mh_graph *graph = graph_of(self);

    check_memory(self, graph->predecessor || mh_find_paths(graph));
    return graph;
}

static VALUE text_value(const struct mh_graph *graph, uint64_t number)
{
    struct mh_text text = mh_string(&graph->strings, (uint32_t)number);

    return number ? rb_str_new(text.bytes, (long)text.length) : Qnil;
}

/* Returns [address, role, bytes, label, own name, holder's name, detail, variable]. */
static VALUE describe(VALUE self, VALUE number)
{
    const struct mh_graph *graph = graph_of(self);
    uint32_t id = checked_node(graph, number);
    struct mh_node node = graph->nodes[id];

    return rb_ary_new_from_args(8, ULL2NUM(node.address), INT2FIX(node.role),
                                ULL2NUM((uint64_t)node.bytes), text_value(graph, node.label),
                                text_value(graph, mh_name_of(graph, id, MH_OWN_NAME)),
                                text_value(graph, mh_name_of(graph, id, MH_HOLDER_NAME)),
                                text_value(graph, mh_name_of(graph, id, MH_DETAIL)),
                                text_value(graph, mh_name_of(graph, id, MH_VARIABLE)));
}

/* Returns [file, line, generation], with nil for what is not known. */
static VALUE origin(VALUE self, VALUE number)
{
    const struct mh_graph *graph = graph_of(self);
    struct mh_origin found = mh_origin_of(graph, checked_node(graph, number));
    const struct mh_sum *site = found.site ? &graph->sites.all[found.site - 1] : NULL;

    return rb_ary_new_from_args(3, site ? text_value(graph, site->key[0]) : Qnil,
                                site ? INT2NUM((int)site->key[1]) : Qnil,
                                found.generation ? UINT2NUM(found.generation - 1) : Qnil);
}

static VALUE of_kind(VALUE self, VALUE name)
{
    StringValue(name);

    struct mh_graph *graph = graph_of(self);
    uint32_t kind =
        mh_intern(&graph->kinds, (struct mh_text){RSTRING_PTR(name), (size_t)RSTRING_LEN(name)});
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
    const struct mh_graph *graph = graph_of(self);

    for (uint32_t node = 1; node < graph->node_count; node++) {
        if (graph->nodes[node].address == wanted && mh_is_object(&graph->nodes[node]))
            return UINT2NUM(node);
    }
    return Qnil;
}

static VALUE references(VALUE self, VALUE number)
{
    const struct mh_graph *graph = graph_of(self);
    const struct mh_node *node = &graph->nodes[checked_node(graph, number)];
    VALUE targets = rb_ary_new_capa(node->edge_count);

    for (uint32_t i = 0; i < node->edge_count; i++)
        rb_ary_push(targets, UINT2NUM(mh_edge(graph, node, i)));
    return targets;
}

static const struct mh_graph *with_dominators(VALUE self)
{
    struct mh_graph *graph = graph_of(self);

    check_memory(self, graph->retained || mh_find_dominators(graph));
    return graph;
}

static VALUE retained(VALUE self, VALUE number)
{
    const struct mh_graph *graph = with_dominators(self);

    return ULL2NUM(graph->retained[checked_node(graph, number)]);
}

static VALUE retained_native(VALUE self, VALUE number)
{
    const struct mh_graph *graph = with_dominators(self);
    uint32_t node = checked_node(graph, number);

    return ULL2NUM(graph->retained_native ? graph->retained_native[node] : 0);
}

/* Which blocks the ledger knew, or nil if the dump has nothing from one. */
static VALUE coverage(VALUE self)
{
    return text_value(graph_of(self), graph_of(self)->coverage);
}

/* Takes sorted numbers of the ledger's sites, packed. Returns the fields of struct mh_holder. */
static VALUE holder(VALUE self, VALUE sites)
{
    struct mh_holder found;

    Check_Type(sites, T_STRING);
    check_memory(self, mh_find_holder(with_paths(self), (const uint32_t *)RSTRING_PTR(sites),
                                      (size_t)RSTRING_LEN(sites) / sizeof(uint32_t), &found));
    return rb_ary_new_from_args(8, UINT2NUM(found.node), UINT2NUM(found.example),
                                ULL2NUM(found.counted), ULL2NUM(found.held), ULL2NUM(found.here),
                                ULL2NUM(found.older), ULL2NUM(found.older_here),
                                ULL2NUM(found.in_tables));
}

/* Returns [site, bytes] for each MADE line of a node that is new. */
static VALUE newly_made(VALUE self, VALUE number)
{
    const struct mh_graph *graph = graph_of(self);
    uint32_t node = checked_node(graph, number);
    VALUE parts = rb_ary_new();

    for (size_t i = 0; i < graph->made_count; i++) {
        struct mh_made part = graph->made[i];

        if (part.node == node && part.is_new)
            rb_ary_push(parts, rb_assoc_new(UINT2NUM(part.site), ULL2NUM((uint64_t)part.bytes)));
    }
    return parts;
}

static int by_retained(const void *first, const void *second, void *retained)
{
    uint32_t a = *(const uint32_t *)first;
    uint32_t b = *(const uint32_t *)second;
    const uint64_t *bytes = retained;

    return bytes[a] != bytes[b] ? (bytes[a] < bytes[b]) - (bytes[a] > bytes[b]) : (a > b) - (a < b);
}

/* The node's children in the dominator tree, by retained bytes, at most `limit` of them. */
static VALUE dominated(VALUE self, VALUE number, VALUE limit)
{
    size_t most = NUM2UINT(limit);
    const struct mh_graph *graph = with_dominators(self);
    uint32_t first = graph->first_dominated[checked_node(graph, number)];
    size_t capacity = 0;

    for (uint32_t node = first; node && capacity <= 2 * most; node = graph->next_dominated[node])
        capacity++;

    VALUE buffer;
    uint32_t *best = ALLOCV_N(uint32_t, buffer, capacity + 1);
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

/* The nodes from a root or a named object to this one. Empty if it is unreachable. */
static VALUE path(VALUE self, VALUE number)
{
    const struct mh_graph *graph = with_paths(self);
    VALUE nodes = rb_ary_new();

    for (uint32_t node = checked_node(graph, number), last = 0;
         graph->predecessor[node] && node != last; last = node, node = graph->predecessor[node])
        rb_ary_push(nodes, UINT2NUM(node));
    return rb_ary_reverse(nodes);
}

static VALUE identities(VALUE self)
{
    const struct mh_graph *graph = graph_of(self);
    VALUE packed = rb_str_new(NULL, (long)(graph->node_count * sizeof(uint64_t)));
    size_t count = mh_list_identities(graph, (uint64_t *)RSTRING_PTR(packed));

    rb_str_set_len(packed, (long)(count * sizeof(uint64_t)));
    return packed;
}

static struct mh_sums *fresh_sums(VALUE self)
{
    struct mh_sums *sums = &unwrap(self, READY)->sums;

    mh_sums_free(sums);
    return sums;
}

/* Returns a row of [example node, count, bytes] for each sum. */
static VALUE sums_value(VALUE self, bool has_memory)
{
    check_memory(self, has_memory);

    const struct mh_sums *sums = &unwrap(self, READY)->sums;
    VALUE rows = rb_ary_new_capa((long)sums->count);

    for (const struct mh_sum *sum = sums->all; sum < sums->all + sums->count; sum++)
        rb_ary_push(rows, rb_ary_new_from_args(3, UINT2NUM(sum->example), ULL2NUM(sum->count),
                                               ULL2NUM(sum->bytes)));
    return rows;
}

static struct mh_identities unpack(VALUE packed)
{
    Check_Type(packed, T_STRING);
    return (struct mh_identities){(const uint64_t *)RSTRING_PTR(packed),
                                  (size_t)RSTRING_LEN(packed) / sizeof(uint64_t)};
}

static VALUE sum_objects(VALUE self, VALUE by_origin, VALUE among, VALUE except)
{
    struct mh_filter filter;

    if (!NIL_P(among))
        filter = (struct mh_filter){unpack(among), unpack(except)};
    return sums_value(self, mh_sum_objects(graph_of(self), RTEST(by_origin),
                                           NIL_P(among) ? NULL : &filter, fresh_sums(self)));
}

static struct mh_selection selection_of(const struct mh_graph *graph, VALUE number,
                                        VALUE whole_label)
{
    uint32_t node = checked_node(graph, number);

    if (!mh_is_object(&graph->nodes[node]))
        rb_raise(rb_eIndexError, "that node is no object");
    return (struct mh_selection){RTEST(whole_label) ? 0 : node, graph->nodes[node].label};
}

static VALUE sum_by_path(VALUE self, VALUE number, VALUE whole_label, VALUE of_native)
{
    const struct mh_graph *graph = with_paths(self);

    return sums_value(self, mh_sum_by_path(graph, selection_of(graph, number, whole_label),
                                           RTEST(of_native), fresh_sums(self)));
}

static VALUE sum_referrers(VALUE self, VALUE number, VALUE whole_label)
{
    const struct mh_graph *graph = graph_of(self);

    return sums_value(
        self, mh_sum_referrers(graph, selection_of(graph, number, whole_label), fresh_sums(self)));
}

void mh_define_graph(VALUE heap)
{
    VALUE graph = rb_define_class_under(heap, "Graph", rb_cObject);

    rb_define_alloc_func(graph, allocate);
    rb_define_method(graph, "initialize", initialize, 1);
    rb_define_method(graph, "feed", feed, 1);
    rb_define_method(graph, "finish", finish, 0);
    rb_define_method(graph, "close", close_graph, 0);
    rb_define_method(graph, "totals", totals, 0);
    rb_define_method(graph, "describe", describe, 1);
    rb_define_method(graph, "origin", origin, 1);
    rb_define_method(graph, "of_kind", of_kind, 1);
    rb_define_method(graph, "find", find, 1);
    rb_define_method(graph, "references", references, 1);
    rb_define_method(graph, "retained", retained, 1);
    rb_define_method(graph, "retained_native", retained_native, 1);
    rb_define_method(graph, "coverage", coverage, 0);
    rb_define_method(graph, "holder", holder, 1);
    rb_define_method(graph, "newly_made", newly_made, 1);
    rb_define_method(graph, "dominated", dominated, 2);
    rb_define_method(graph, "path", path, 1);
    rb_define_method(graph, "identities", identities, 0);
    rb_define_method(graph, "sum_objects", sum_objects, 3);
    rb_define_method(graph, "sum_by_path", sum_by_path, 3);
    rb_define_method(graph, "sum_referrers", sum_referrers, 2);
}
