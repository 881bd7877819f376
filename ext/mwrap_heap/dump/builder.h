/* Builds a graph from records. Zero it first. Functions return NULL or an error message. */
#pragma once

#include "graph.h"
#include "record.h"

struct mh_builder {
    struct mh_graph graph;
    bool keeps_fingerprints;
    size_t node_capacity;
    size_t edge_capacity;
    size_t made_capacity;
    bool has_finalizers; /* as a root */
    uint32_t *buckets;   /* by address */
    size_t bucket_count;

    uint64_t objects;
    uint64_t bytes;
    uint64_t roots;
    uint64_t repeated; /* objects ignored because an earlier line had their address */
    uint64_t absent;   /* nodes that are MH_ABSENT */
};

extern const char mh_no_memory[];
extern const char mh_malformed[];

/* A record that is refused as mh_malformed adds no object and no reference. */
const char *mh_builder_add(struct mh_builder *builder, const struct mh_record *record);
const char *mh_builder_finish(struct mh_builder *builder, bool was_collected);
void mh_builder_free(struct mh_builder *builder);
