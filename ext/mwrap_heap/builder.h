/* Makes a graph out of records. Start it zeroed. Each function returns NULL, or what is wrong. */
#ifndef MH_BUILDER_H
#define MH_BUILDER_H

#include "graph.h"
#include "record.h"

struct mh_builder {
    struct mh_graph graph;
    bool keeps_fingerprints;
    size_t node_room;
    size_t edge_room;
    uint32_t *buckets; /* by address */
    size_t bucket_count;

    uint64_t objects;
    uint64_t bytes;
    uint64_t roots;
    uint64_t repeated; /* objects at an address that an earlier line had */
    uint64_t absent;
};

extern const char mh_no_memory[];
extern const char mh_malformed[];

const char *mh_builder_add(struct mh_builder *builder, const struct mh_record *record);
const char *mh_builder_finish(struct mh_builder *builder);
void mh_builder_free(struct mh_builder *builder);

/* After the last record: gives every node its label. */
bool mh_label_nodes(struct mh_graph *graph);

#endif
