/*
 * A heap dump as a graph. It is plain C that knows no Ruby. Node 0 is above all roots, and also
 * stands for "none". Functions that return bool return false when there is no memory.
 */
#ifndef MH_GRAPH_H
#define MH_GRAPH_H

#include "tables.h"

enum { MH_MAX_NODES = 1000000000, MH_BYTES_BITS = 44 };
#define MH_MAX_EDGES 4000000000U

enum mh_role {
    MH_ABSENT, /* referred to, but not in the dump */
    MH_OBJECT,
    MH_INTERNAL, /* has no class that a program could see */
    MH_MODULE,   /* or a class */
    MH_ROOT,
    MH_STACK_ROOT,
};

struct mh_node {
    uint64_t address;
    uint64_t bytes : MH_BYTES_BITS;
    uint64_t role : 4;
    uint64_t kind : 16; /* a number among `kinds`: its type, for when its class has no name */
    uint32_t klass;     /* also an edge */
    uint32_t first_edge;
    uint32_t edge_count;
    union {
        uint32_t next_in_bucket; /* while reading */
        uint32_t label;          /* afterwards: its class's name, or else its kind, as a string */
    };
};

/* What allocation tracing adds. */
struct mh_origin {
    uint32_t site;       /* a number among `sites`, from 1 */
    uint32_t generation; /* plus one */
};

struct mh_graph {
    struct mh_node *nodes;
    size_t node_count;
    uint32_t *edges;
    size_t edge_count;
    struct mh_origin *origins; /* NULL if the dump has none */
    uint32_t *fingerprints;    /* of strings' contents, if they were asked for */
    struct mh_strings strings;
    struct mh_strings kinds;
    struct mh_sums sites; /* by file and line */
    struct mh_sums names; /* by node and enum mh_name; `example` is a string */

    /* From mh_find_dominators. A node that no root reaches retains nothing. */
    uint64_t *retained;
    uint32_t *first_dominated;
    uint32_t *next_dominated;

    /* From mh_find_paths: the node before each, and the nodes in the order that they were reached.
     */
    uint32_t *before;
    uint32_t *reached;
    size_t reached_count;
};

enum mh_name {
    MH_OWN_NAME,      /* of a module or a root */
    MH_INSTANCE_NAME, /* the class that a singleton class's object is counted under */
    MH_HOLDER_NAME,   /* the constant or variable that mwrap found it in */
};

/* A string's number, or 0. */
uint32_t mh_name_of(const struct mh_graph *graph, uint32_t node, enum mh_name which);

static inline bool mh_is_object(const struct mh_node *node)
{
    return node->role == MH_OBJECT || node->role == MH_INTERNAL || node->role == MH_MODULE;
}

/* Edges count from 0 to `edge_count` inclusive: the last is the class. It is 0 if it leads nowhere.
 */
static inline uint32_t mh_edge(const struct mh_graph *graph, const struct mh_node *node, uint32_t i)
{
    return i < node->edge_count ? graph->edges[node->first_edge + i] : node->klass;
}

static inline struct mh_origin mh_origin_of(const struct mh_graph *graph, uint32_t node)
{
    return graph->origins ? graph->origins[node] : (struct mh_origin){0};
}

void mh_graph_free(struct mh_graph *graph);

bool mh_find_dominators(struct mh_graph *graph);

/* Breadth first, from names and roots. Machine stacks come last, since a stale word may be there.
 */
bool mh_find_paths(struct mh_graph *graph);

#endif
