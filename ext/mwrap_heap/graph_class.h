/* What the methods of Mwrap::Heap::Graph share. Each function raises when it cannot go on. */
#ifndef MH_GRAPH_CLASS_H
#define MH_GRAPH_CLASS_H

#include <ruby/ruby.h>

#include "reader.h"

struct mh_wrapped {
    struct mh_reader reader;
    enum { MH_READING, MH_READY, MH_SPENT } stage;
    struct mh_sums sums; /* here, so that an exception does not lose them */
};

struct mh_wrapped *mh_unwrap(VALUE self, unsigned stage);
struct mh_graph *mh_graph_of(VALUE self);
const struct mh_graph *mh_with_paths(VALUE self);
uint32_t mh_node_in(const struct mh_graph *graph, VALUE number);
void mh_need_memory(VALUE self, bool had_it);

void mh_define_node_methods(VALUE graph);
void mh_define_sum_methods(VALUE graph);

#endif
