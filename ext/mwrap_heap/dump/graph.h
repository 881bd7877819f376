/*
 * A heap dump as a graph. This folder is plain C, and does not use Ruby. Node 0 has an edge to
 * every root, and 0 also stands for "no node".
 */
#pragma once

#include "../base/tables.h"

enum { MH_MAX_NODES = 1000000000, MH_BYTES_BITS = 44 };
#define MH_MAX_EDGES 4000000000U

enum mh_role {
    MH_ABSENT, /* referred to, but not in the dump */
    MH_OBJECT,
    MH_INTERNAL, /* has no class that a program could see */
    MH_MODULE,   /* a module or a class */
    MH_ROOT,
    MH_STACK_ROOT,
};

struct mh_node {
    uint64_t address;
    uint64_t bytes : MH_BYTES_BITS;
    uint64_t role : 4;
    uint64_t kind : 16; /* in `kinds`: its type, such as "IMEMO iseq" */
    uint32_t klass;     /* a node, which mh_edge counts as an edge */
    uint32_t first_edge;
    uint32_t edge_count;
    union {
        uint32_t next_in_bucket; /* while reading */
        uint32_t label;          /* afterwards, in `strings`: its class's name or its kind */
    };
};

/* Where and when an object was made, if allocation tracing was on. */
struct mh_origin {
    uint32_t site;       /* an index in `sites` plus one, or 0 */
    uint32_t generation; /* the GC count plus one, or 0 */
};

/* Some of a site's bytes, and the object that they are or that keeps them. */
struct mh_made {
    uint32_t node; /* 0 for none */
    uint32_t site; /* its number in the ledger */
    uint64_t bytes : MH_BYTES_BITS;
    uint64_t is_new : 1;   /* made or filled while `mwrap diagnose` watched */
    uint64_t is_table : 1; /* in one of Ruby's own tables */
};

struct mh_graph {
    struct mh_node *nodes;
    size_t node_count;
    uint32_t *edges;
    size_t edge_count;
    struct mh_origin *origins; /* NULL if the dump has none */
    uint32_t *fingerprints;    /* a hash of each String's contents, or NULL */
    struct mh_strings strings;
    struct mh_strings kinds;
    struct mh_sums sites; /* by file and line */
    struct mh_sums names; /* by node and enum mh_name; `example` is in `strings` */

    /* From the ledger, if the process had one. */
    uint32_t coverage;     /* in `strings`: which blocks it knew. 0 with no ledger. */
    struct mh_sums native; /* by node: the C memory that it keeps and does not report */
    struct mh_made *made;
    size_t made_count;

    /* Set by mh_find_dominators. */
    uint64_t *retained;        /* bytes; 0 for an unreachable node */
    uint64_t *retained_native; /* a part of those. NULL if no object has any. */
    uint32_t *first_dominated; /* the dominator tree, as lists of children */
    uint32_t *next_dominated;

    /* Set by mh_find_paths. The first node of a path is its own predecessor. */
    uint32_t *predecessor;
    uint32_t *reached; /* in breadth-first order */
    size_t reached_count;
};

enum mh_name {
    MH_OWN_NAME,      /* of a module or a root */
    MH_INSTANCE_NAME, /* the class that a singleton class's object is counted under */
    MH_HOLDER_NAME,   /* the constant or variable that mwrap found it in */
    MH_DETAIL,        /* what tells it from others of its class, such as a block's location */
    MH_VARIABLE,      /* a class and the instance variable in which one of its objects has it */
};

/* Returns a number in `strings`, or 0 if the node has no such name. */
uint32_t mh_name_of(const struct mh_graph *graph, uint32_t node, enum mh_name which);

bool mh_is_of_kind(const struct mh_graph *graph, uint32_t node, const char *kind);

/* Whether it is a module with a name, and the dump does not say that no constant holds it. */
bool mh_is_in_constant(const struct mh_graph *graph, uint32_t node);

uint64_t mh_native_bytes(const struct mh_graph *graph, uint32_t node);

static inline bool mh_is_object(const struct mh_node *node)
{
    return node->role == MH_OBJECT || node->role == MH_INTERNAL || node->role == MH_MODULE;
}

/* The target of edge `i`, or 0. `i` may equal `edge_count`: that edge is the node's class. */
static inline uint32_t mh_edge(const struct mh_graph *graph, const struct mh_node *node, uint32_t i)
{
    return i < node->edge_count ? graph->edges[node->first_edge + i] : node->klass;
}

static inline struct mh_origin mh_origin_of(const struct mh_graph *graph, uint32_t node)
{
    return graph->origins ? graph->origins[node] : (struct mh_origin){0};
}

void mh_graph_free(struct mh_graph *graph);

/* From here on, a function that returns bool returns false if out of memory. */
bool mh_find_dominators(struct mh_graph *graph);

/* Finds shortest paths from names and roots. Fibers, machine stacks and JITs come last. */
bool mh_find_paths(struct mh_graph *graph);

/* Selects `node`, or if that is 0, every node that has `label`. */
struct mh_selection {
    uint32_t node;
    uint32_t label;
};

/* Sorted hashes, which identify objects across dumps by address, label, origin and contents. */
struct mh_identities {
    const uint64_t *all;
    size_t count;
};

/* Fills `all`, which must have room for every node. Returns the number of objects. */
size_t mh_list_identities(const struct mh_graph *graph, uint64_t *all);

/* Passes the objects that are in `among` and not in `except`. */
struct mh_filter {
    struct mh_identities among;
    struct mh_identities except;
};

/* Sums by label into empty `sums`, and if `by_origin` also by origin. `filter` may be NULL. */
bool mh_sum_objects(const struct mh_graph *graph, bool by_origin, const struct mh_filter *filter,
                    struct mh_sums *sums);

/* Sums by the labels along each object's path, with key 0 for no path. Needs mh_find_paths. */
bool mh_sum_by_path(const struct mh_graph *graph, struct mh_selection selection, bool of_native,
                    struct mh_sums *sums);

/*
 * Sums the direct referrers of the selection by label, but keeps each root, module and named object
 * apart. `bytes` is the number of references.
 */
bool mh_sum_referrers(const struct mh_graph *graph, struct mh_selection selection,
                      struct mh_sums *sums);

struct mh_holder {
    uint32_t node;    /* where the paths fan out, or 0 if no site's object has a path */
    uint32_t example; /* an object at or below it, on the heaviest path */
    uint64_t counted; /* the bytes of the sites: only the new ones, if there are any */
    uint64_t held;    /* of those, what any object keeps */
    uint64_t here;    /* and what is at or below `node` */
    uint64_t older;   /* the bytes that are not counted */
    uint64_t older_here;
    uint64_t in_tables; /* of `older`, what is new in Ruby's own tables */
};

/* Finds where the memory of some sites piles up. `sites` are sorted. Needs mh_find_paths. */
bool mh_find_holder(const struct mh_graph *graph, const uint32_t *sites, size_t count,
                    struct mh_holder *holder);
