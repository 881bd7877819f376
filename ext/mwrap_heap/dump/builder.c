#include "builder.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BUCKETS = 4096, MAX_KINDS = 65535, MAX_KIND_LENGTH = 200, MAX_LABEL_LENGTH = 256 };

const char mh_no_memory[] = "does not fit in memory";
const char mh_malformed[] = "is not as ObjectSpace.dump_all writes it";

/* Nearby addresses get nearby buckets, since most references are to neighbours in the heap. */
static inline uint32_t *bucket_of(const struct mh_builder *builder, uint64_t address)
{
    return &builder->buckets[(mh_mix(0, address >> 14) + (address >> 5)) &
                             (builder->bucket_count - 1)];
}

static bool rehash(struct mh_builder *builder)
{
    struct mh_node *nodes = builder->graph.nodes;

    free(builder->buckets);
    builder->bucket_count = builder->bucket_count ? 4 * builder->bucket_count : FIRST_BUCKETS;
    builder->buckets = calloc(builder->bucket_count, sizeof(*builder->buckets));
    for (uint32_t node = 1; builder->buckets && node < builder->graph.node_count; node++) {
        if (nodes[node].address) {
            nodes[node].next_in_bucket = *bucket_of(builder, nodes[node].address);
            *bucket_of(builder, nodes[node].address) = node;
        }
    }
    return builder->buckets != NULL;
}

static bool reserve_node(struct mh_builder *builder)
{
    struct mh_graph *graph = &builder->graph;

    if (graph->node_count >= builder->bucket_count && !rehash(builder))
        return false;
    if (graph->node_count + 2 <= builder->node_capacity)
        return true;

    /* The optional arrays grow to the same capacity as `nodes`. */
    size_t count = graph->node_count + 2;
    return (!graph->origins ||
            mh_grow(&graph->origins, &(size_t){0}, count, sizeof(*graph->origins))) &&
           (!builder->keeps_fingerprints ||
            mh_grow(&graph->fingerprints, &(size_t){0}, count, sizeof(*graph->fingerprints))) &&
           mh_grow(&graph->nodes, &builder->node_capacity, count, sizeof(*graph->nodes));
}

static uint32_t append_node(struct mh_graph *graph, uint64_t address)
{
    graph->nodes[graph->node_count] = (struct mh_node){address};
    if (graph->origins)
        graph->origins[graph->node_count] = (struct mh_origin){0};
    if (graph->fingerprints)
        graph->fingerprints[graph->node_count] = 0;
    return (uint32_t)graph->node_count++;
}

/* Returns 0 if out of memory or over the limit. A root has the address 0. */
static uint32_t new_node(struct mh_builder *builder, uint64_t address)
{
    struct mh_graph *graph = &builder->graph;

    if (graph->node_count >= MH_MAX_NODES || !reserve_node(builder))
        return 0;
    if (graph->node_count == 0)
        append_node(graph, 0);

    uint32_t node = append_node(graph, address);
    if (address) {
        graph->nodes[node].next_in_bucket = *bucket_of(builder, address);
        *bucket_of(builder, address) = node;
    }
    return node;
}

static inline uint32_t node_at(struct mh_builder *builder, uint64_t address)
{
    const struct mh_node *nodes = builder->graph.nodes;
    uint32_t node = builder->buckets ? *bucket_of(builder, address) : 0;

    while (node && nodes[node].address != address)
        node = nodes[node].next_in_bucket;
    return node ? node : new_node(builder, address);
}

static bool add_edge(struct mh_builder *builder, uint32_t target)
{
    struct mh_graph *graph = &builder->graph;

    if (!target || graph->edge_count >= MH_MAX_EDGES ||
        (graph->edge_count == builder->edge_capacity &&
         !mh_grow(&graph->edges, &builder->edge_capacity, graph->edge_count + 1, sizeof(target))))
        return false;
    graph->edges[graph->edge_count++] = target;
    return true;
}

static const char *add_edges(struct mh_builder *builder, uint32_t node, struct mh_text references)
{
    size_t first = builder->graph.edge_count;
    uint64_t address;
    int found;

    while ((found = mh_next_reference(&references, &address)) > 0) {
        if (address && !add_edge(builder, node_at(builder, address)))
            return mh_no_memory;
    }
    if (found < 0) {
        builder->graph.edge_count = first;
        return mh_malformed;
    }
    builder->graph.nodes[node].first_edge = (uint32_t)first;
    builder->graph.nodes[node].edge_count = (uint32_t)(builder->graph.edge_count - first);
    return NULL;
}

/* If the node already has such a name, it keeps that one. */
static bool add_name(struct mh_graph *graph, uint32_t node, enum mh_name which, struct mh_text text)
{
    struct mh_sum *name =
        node && text.bytes ? mh_sum_find_or_add(&graph->names, node, which) : NULL;

    if (name && !name->example)
        name->example = mh_intern(&graph->strings, text);
    return !text.bytes || (name && name->example);
}

static const char *add_root(struct mh_builder *builder, const struct mh_record *record)
{
    uint32_t node = new_node(builder, 0);

    if (!node || !add_name(&builder->graph, node, MH_OWN_NAME, record->subtype))
        return mh_no_memory;

    const char *problem = add_edges(builder, node, record->references);
    if (problem)
        return problem;
    builder->graph.nodes[node].role =
        mh_text_is(record->subtype, "machine_context") ? MH_STACK_ROOT : MH_ROOT;
    builder->roots++;
    builder->has_finalizers |= mh_text_is(record->subtype, "finalizers");
    return NULL;
}

/* Interns "TYPE subtype", or just "TYPE" if the text is too long or there are too many kinds. */
static uint32_t kind_of(struct mh_strings *kinds, const struct mh_record *record)
{
    char text[MAX_KIND_LENGTH];
    size_t length = record->type.length + 1 + record->subtype.length;

    if (!record->subtype.length || length > sizeof(text) || kinds->index.count > MAX_KINDS / 2)
        return mh_intern(kinds, record->type);
    memcpy(text, record->type.bytes, record->type.length);
    text[record->type.length] = ' ';
    memcpy(text + record->type.length + 1, record->subtype.bytes, record->subtype.length);
    return mh_intern(kinds, (struct mh_text){text, length});
}

static bool add_origin(struct mh_builder *builder, uint32_t node, const struct mh_record *record)
{
    struct mh_graph *graph = &builder->graph;
    struct mh_origin origin = {0, (uint32_t)record->generation};

    if (!graph->origins)
        graph->origins = calloc(builder->node_capacity, sizeof(*graph->origins));
    if (record->file.bytes) {
        uint32_t file = mh_intern(&graph->strings, record->file);
        struct mh_sum *site = file ? mh_sum_find_or_add(&graph->sites, file, record->line) : NULL;

        if (!site)
            return false;
        origin.site = (uint32_t)(site - graph->sites.all) + 1;
    }
    if (graph->origins)
        graph->origins[node] = origin;
    return graph->origins != NULL;
}

static enum mh_role role_of(const struct mh_record *record)
{
    if (mh_text_is(record->type, "CLASS") || mh_text_is(record->type, "MODULE"))
        return MH_MODULE;
    return !record->klass || mh_text_is(record->type, "IMEMO") || mh_text_is(record->type, "ICLASS")
               ? MH_INTERNAL
               : MH_OBJECT;
}

static const char *add_object(struct mh_builder *builder, const struct mh_record *record)
{
    struct mh_graph *graph = &builder->graph;
    uint32_t node = node_at(builder, record->address);
    uint32_t klass = record->klass ? node_at(builder, record->klass) : 0;
    uint32_t kind = kind_of(&graph->kinds, record);

    if (!node || (record->klass && !klass) || !kind)
        return mh_no_memory;
    if (kind > MAX_KINDS || record->bytes >> MH_BYTES_BITS)
        return mh_malformed;
    if (graph->nodes[node].role != MH_ABSENT) {
        builder->repeated++;
        return NULL;
    }

    const char *problem = add_edges(builder, node, record->references);
    if (problem)
        return problem;

    char buffer[MAX_LABEL_LENGTH];
    struct mh_text name = mh_unescape_name(record->name, buffer, sizeof(buffer));
    graph->nodes[node].role = role_of(record);
    graph->nodes[node].kind = kind;
    graph->nodes[node].klass = klass;
    graph->nodes[node].bytes = record->bytes;
    builder->objects++;
    builder->bytes += record->bytes;
    if (graph->fingerprints)
        graph->fingerprints[node] = (uint32_t)mh_hash_text(record->value);
    if (((record->file.bytes || record->generation) && !add_origin(builder, node, record)) ||
        !add_name(graph, node, MH_OWN_NAME, name) ||
        !add_name(graph, node, MH_INSTANCE_NAME, record->real_class_name))
        return mh_no_memory;
    return NULL;
}

static bool add_made(struct mh_builder *builder, uint32_t node, const struct mh_record *record)
{
    struct mh_graph *graph = &builder->graph;

    if ((record->object && !node) || !mh_grow(&graph->made, &builder->made_capacity,
                                              graph->made_count + 1, sizeof(*graph->made)))
        return false;
    graph->made[graph->made_count++] = (struct mh_made){node, (uint32_t)record->site, record->bytes,
                                                        record->is_new != 0, record->is_table != 0};
    return true;
}

/* The lines that mwrap adds to Ruby's. */
static const char *add_own(struct mh_builder *builder, const struct mh_record *record)
{
    struct mh_graph *graph = &builder->graph;
    struct mh_text type = record->type;
    uint32_t node = record->object ? node_at(builder, record->object) : 0;
    bool has_memory;

    if (record->bytes >> MH_BYTES_BITS)
        return mh_malformed;
    if (mh_text_is(type, "MADE"))
        has_memory = add_made(builder, node, record);
    else if (mh_text_is(type, "LEDGER") && record->name.bytes)
        has_memory = (graph->coverage = mh_intern(&graph->strings, record->name)) != 0;
    else if (mh_text_is(type, "NATIVE") && record->object)
        has_memory = node && mh_sum_add(&graph->native, node, 0, node, record->bytes);
    else if (mh_text_is(type, "NAME") && record->object)
        has_memory = add_name(graph, node, MH_HOLDER_NAME, record->name);
    else if (mh_text_is(type, "DETAIL") && record->object)
        has_memory = add_name(graph, node, MH_DETAIL, record->name);
    else if (mh_text_is(type, "VARIABLE") && record->object)
        has_memory = add_name(graph, node, MH_VARIABLE, record->name);
    else
        return mh_malformed;
    return has_memory ? NULL : mh_no_memory;
}

const char *mh_builder_add(struct mh_builder *builder, const struct mh_record *record)
{
    struct mh_text type = record->type;

    if (mh_text_is(type, "ROOT"))
        return add_root(builder, record);
    if (mh_text_is(type, "SHAPE") || mh_text_is(type, "NONE") || mh_text_is(type, "MOVED") ||
        mh_text_is(type, "MWRAP"))
        return NULL;
    return record->address ? add_object(builder, record) : add_own(builder, record);
}

static uint32_t intern_label(struct mh_graph *graph, const char *text)
{
    return mh_intern(&graph->strings, (struct mh_text){text, strlen(text)});
}

/* "IMEMO iseq" is "(iseq)", "ARRAY" is "(hidden array)", and "DATA mutex" is "(data mutex)". */
static uint32_t label_of_kind(struct mh_graph *graph, uint32_t number)
{
    struct mh_text kind = mh_string(&graph->kinds, number);
    char text[MAX_LABEL_LENGTH];
    char label[MAX_LABEL_LENGTH + 16];

    snprintf(text, sizeof(text), "%.*s",
             (int)(kind.length < sizeof(text) ? kind.length : sizeof(text) - 1), kind.bytes);
    if (strcmp(text, "CLASS") == 0 || strcmp(text, "MODULE") == 0)
        return intern_label(graph, text[0] == 'C' ? "Class" : "Module");

    bool is_value = !strcmp(text, "ARRAY") || !strcmp(text, "HASH") || !strcmp(text, "STRING");
    for (char *letter = text; *letter && *letter != ' '; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    snprintf(label, sizeof(label), "(%s%s)", is_value ? "hidden " : "",
             strncmp(text, "imemo ", 6) == 0 ? text + 6 : text);
    return intern_label(graph, label);
}

static uint32_t label_of_class(struct mh_graph *graph, uint32_t klass)
{
    uint32_t name = mh_name_of(graph, klass, MH_OWN_NAME);

    if (!name)
        name = mh_name_of(graph, klass, MH_INSTANCE_NAME);
    if (name)
        return name;
    return intern_label(graph, graph->nodes[klass].role == MH_ABSENT ? "(class not in the dump)"
                                                                     : "(anonymous class)");
}

/*
 * C code wraps its own structs in plain Objects. For those, "(data mutex)" says more than "Object".
 */
static bool is_labelled_by_kind(const struct mh_graph *graph, const struct mh_node *node,
                                uint32_t object_label)
{
    if (node->role != MH_OBJECT)
        return true;

    struct mh_text kind = mh_string(&graph->kinds, node->kind);
    return node->label == object_label && kind.length > 5 && memcmp(kind.bytes, "DATA ", 5) == 0;
}

/* Sets what each object is counted under: its class's name, or else its kind in parentheses. */
static bool label_nodes(struct mh_graph *graph)
{
    uint32_t *by_kind = calloc(graph->kinds.index.count + 1, sizeof(*by_kind));
    uint32_t *by_class = calloc(graph->node_count, sizeof(*by_class));
    uint32_t object_label = intern_label(graph, "Object");
    bool has_memory = by_kind && by_class && object_label;

    for (size_t i = 0; has_memory && i < graph->node_count; i++) {
        struct mh_node *node = &graph->nodes[i];

        node->label = 0;
        if (!mh_is_object(node))
            continue;
        if (node->role == MH_OBJECT && !by_class[node->klass])
            by_class[node->klass] = label_of_class(graph, node->klass);
        node->label = by_class[node->klass];
        if (is_labelled_by_kind(graph, node, object_label)) {
            if (!by_kind[node->kind])
                by_kind[node->kind] = label_of_kind(graph, node->kind);
            node->label = by_kind[node->kind];
        }
        has_memory = node->label != 0;
    }
    free(by_kind);
    free(by_class);
    return has_memory;
}

/* Without a GC before the dump, garbage has no referrer either, so then it must hold a block. */
static bool may_list_finalizers(const struct mh_graph *graph, uint32_t number, bool was_collected)
{
    const struct mh_node *node = &graph->nodes[number];

    if (node->role != MH_INTERNAL || !node->edge_count || !mh_is_of_kind(graph, number, "ARRAY"))
        return false;

    uint32_t first = mh_edge(graph, node, 0);
    return was_collected ? graph->nodes[first].role == MH_OBJECT
                         : mh_is_of_kind(graph, first, "DATA proc") ||
                               mh_is_of_kind(graph, first, "DATA method");
}

/* From 3.4, Ruby leaves this root out. It held hidden Arrays, to which nothing else refers. */
static bool add_finalizers(struct mh_builder *builder, bool was_collected)
{
    struct mh_graph *graph = &builder->graph;
    size_t first = graph->edge_count;
    bool *has_referrer = calloc(graph->node_count, sizeof(*has_referrer));
    bool has_memory = has_referrer != NULL;

    for (size_t i = 0; has_memory && i < first; i++)
        has_referrer[graph->edges[i]] = true;
    for (uint32_t node = 1; has_memory && node < graph->node_count; node++) {
        if (!has_referrer[node] && may_list_finalizers(graph, node, was_collected))
            has_memory = add_edge(builder, node);
    }
    free(has_referrer);
    if (!has_memory || graph->edge_count == first)
        return has_memory;

    uint32_t root = new_node(builder, 0);
    if (!root)
        return false;
    graph->nodes[root].role = MH_ROOT;
    graph->nodes[root].first_edge = (uint32_t)first;
    graph->nodes[root].edge_count = (uint32_t)(graph->edge_count - first);
    return add_name(graph, root, MH_OWN_NAME, (struct mh_text){"finalizers", strlen("finalizers")});
}

const char *mh_builder_finish(struct mh_builder *builder, bool was_collected)
{
    struct mh_graph *graph = &builder->graph;

    if (builder->objects && builder->roots && !builder->has_finalizers &&
        !add_finalizers(builder, was_collected))
        return mh_no_memory;

    size_t first = graph->edge_count;

    free(builder->buckets);
    builder->buckets = NULL;
    if (!builder->objects)
        return "has no objects";
    for (uint32_t node = 1; node < graph->node_count; node++) {
        builder->absent += graph->nodes[node].role == MH_ABSENT;
        if (graph->nodes[node].role >= MH_ROOT && !add_edge(builder, node))
            return mh_no_memory;
    }
    graph->nodes[0].first_edge = (uint32_t)first;
    graph->nodes[0].edge_count = (uint32_t)(graph->edge_count - first);
    return label_nodes(graph) ? NULL : mh_no_memory;
}

void mh_builder_free(struct mh_builder *builder)
{
    free(builder->buckets);
    mh_graph_free(&builder->graph);
    *builder = (struct mh_builder){0};
}
