/* Mwrap::Heap::Graph, which lib/mwrap/heap/dump.rb wraps. It is not public. Nodes are Integers. */
#include "graph_class.h"

#include "extension.h"

static void release(void *argument)
{
    struct mh_wrapped *wrapped = argument;

    mh_reader_free(&wrapped->reader);
    mh_sums_free(&wrapped->sums);
    wrapped->stage = MH_SPENT;
}

static void destroy(void *wrapped)
{
    release(wrapped);
    ruby_xfree(wrapped);
}

static const rb_data_type_t graph_type = {"mwrap/heap_graph", {NULL, destroy}};

static VALUE allocate(VALUE klass)
{
    return rb_data_typed_object_zalloc(klass, sizeof(struct mh_wrapped), &graph_type);
}

struct mh_wrapped *mh_unwrap(VALUE self, unsigned stage)
{
    struct mh_wrapped *wrapped = rb_check_typeddata(self, &graph_type);

    if (wrapped->stage != stage)
        rb_raise(rb_eRuntimeError, "the heap graph is not in a state for that");
    return wrapped;
}

struct mh_graph *mh_graph_of(VALUE self)
{
    return &mh_unwrap(self, MH_READY)->reader.builder.graph;
}

uint32_t mh_node_in(const struct mh_graph *graph, VALUE number)
{
    if (NUM2ULONG(number) >= graph->node_count)
        rb_raise(rb_eIndexError, "no such node");
    return NUM2UINT(number);
}

void mh_need_memory(VALUE self, bool had_it)
{
    if (!had_it) {
        release(DATA_PTR(self));
        rb_memerror();
    }
}

static VALUE initialize(VALUE self, VALUE keeps_fingerprints)
{
    struct mh_builder *builder = &mh_unwrap(self, MH_READING)->reader.builder;

    builder->keeps_fingerprints = RTEST(keeps_fingerprints) && !builder->graph.nodes;
    return self;
}

static VALUE problem_value(struct mh_wrapped *wrapped, const char *problem)
{
    if (problem)
        release(wrapped);
    return problem ? rb_str_new_cstr(problem) : Qnil;
}

/* nil, or the number of the line that is wrong, and how. */
static VALUE feed(VALUE self, VALUE bytes)
{
    StringValue(bytes);

    struct mh_wrapped *wrapped = mh_unwrap(self, MH_READING);
    const char *problem =
        mh_reader_feed(&wrapped->reader, RSTRING_PTR(bytes), (size_t)RSTRING_LEN(bytes));
    VALUE line = ULL2NUM(wrapped->reader.line + 1);

    return problem ? rb_assoc_new(line, problem_value(wrapped, problem)) : Qnil;
}

static VALUE finish(VALUE self)
{
    struct mh_wrapped *wrapped = mh_unwrap(self, MH_READING);

    wrapped->stage = MH_READY;
    return problem_value(wrapped, mh_reader_finish(&wrapped->reader));
}

static VALUE close_graph(VALUE self)
{
    release(rb_check_typeddata(self, &graph_type));
    return Qnil;
}

static VALUE totals(VALUE self)
{
    const struct mh_reader *reader = &mh_unwrap(self, MH_READY)->reader;
    const struct mh_builder *builder = &reader->builder;

    return rb_ary_new_from_args(7, ULL2NUM(builder->objects), ULL2NUM(builder->bytes),
                                ULL2NUM(builder->roots), ULL2NUM(builder->repeated),
                                ULL2NUM(builder->absent), ULL2NUM(reader->marks),
                                INT2FIX(reader->ends_in_a_line));
}

const struct mh_graph *mh_with_paths(VALUE self)
{
    struct mh_graph *graph = mh_graph_of(self);

    mh_need_memory(self, graph->before || mh_find_paths(graph));
    return graph;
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
    mh_define_node_methods(graph);
    mh_define_sum_methods(graph);
}
