/* The methods of Mwrap::Heap::Graph that add objects up. */
#include "graph_class.h"
#include "queries.h"

static VALUE identities(VALUE self)
{
    const struct mh_graph *graph = mh_graph_of(self);
    VALUE packed = rb_str_new(NULL, (long)(graph->node_count * sizeof(uint64_t)));
    size_t count = mh_list_identities(graph, (uint64_t *)RSTRING_PTR(packed));

    rb_str_set_len(packed, (long)(count * sizeof(uint64_t)));
    return packed;
}

static struct mh_sums *fresh_sums(VALUE self)
{
    struct mh_sums *sums = &mh_unwrap(self, MH_READY)->sums;

    mh_sums_free(sums);
    return sums;
}

/* Each is an example, a count and bytes. */
static VALUE sums_value(VALUE self, bool had_memory)
{
    mh_need_memory(self, had_memory);

    const struct mh_sums *sums = &mh_unwrap(self, MH_READY)->sums;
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
    return sums_value(self, mh_sum_objects(mh_graph_of(self), RTEST(by_origin),
                                           NIL_P(among) ? NULL : &filter, fresh_sums(self)));
}

static struct mh_selection select_in(const struct mh_graph *graph, VALUE number,
                                     VALUE with_its_like)
{
    uint32_t node = mh_node_in(graph, number);

    if (!mh_is_object(&graph->nodes[node]))
        rb_raise(rb_eIndexError, "that node is no object");
    return (struct mh_selection){RTEST(with_its_like) ? 0 : node, graph->nodes[node].label};
}

static VALUE sum_by_path(VALUE self, VALUE number, VALUE with_its_like)
{
    const struct mh_graph *graph = mh_with_paths(self);

    return sums_value(
        self, mh_sum_by_path(graph, select_in(graph, number, with_its_like), fresh_sums(self)));
}

static VALUE sum_referrers(VALUE self, VALUE number, VALUE with_its_like)
{
    const struct mh_graph *graph = mh_graph_of(self);

    return sums_value(
        self, mh_sum_referrers(graph, select_in(graph, number, with_its_like), fresh_sums(self)));
}

void mh_define_sum_methods(VALUE graph)
{
    rb_define_method(graph, "identities", identities, 0);
    rb_define_method(graph, "sum_objects", sum_objects, 3);
    rb_define_method(graph, "sum_by_path", sum_by_path, 2);
    rb_define_method(graph, "sum_referrers", sum_referrers, 2);
}
