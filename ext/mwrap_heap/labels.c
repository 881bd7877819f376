/* What each object is counted under: its class's name, or else its kind in parentheses. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "builder.h"

enum { LONGEST_LABEL = 256 };

static uint32_t label_for(struct mh_graph *graph, const char *text)
{
    return mh_string_number(&graph->strings, (struct mh_text){text, strlen(text)});
}

/* "IMEMO iseq" is "(iseq)", "ARRAY" is "(hidden array)", and "DATA mutex" is "(data mutex)". */
static uint32_t label_of_kind(struct mh_graph *graph, uint32_t number)
{
    struct mh_text kind = mh_string(&graph->kinds, number);
    char text[LONGEST_LABEL];
    char label[LONGEST_LABEL + 16];

    snprintf(text, sizeof(text), "%.*s",
             (int)(kind.length < sizeof(text) ? kind.length : sizeof(text) - 1), kind.bytes);
    if (strcmp(text, "CLASS") == 0 || strcmp(text, "MODULE") == 0)
        return label_for(graph, text[0] == 'C' ? "Class" : "Module");

    bool is_value = !strcmp(text, "ARRAY") || !strcmp(text, "HASH") || !strcmp(text, "STRING");
    for (char *letter = text; *letter && *letter != ' '; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    snprintf(label, sizeof(label), "(%s%s)", is_value ? "hidden " : "",
             strncmp(text, "imemo ", 6) == 0 ? text + 6 : text);
    return label_for(graph, label);
}

static uint32_t label_of_class(struct mh_graph *graph, uint32_t klass)
{
    uint32_t name = mh_name_of(graph, klass, MH_OWN_NAME);

    if (!name)
        name = mh_name_of(graph, klass, MH_INSTANCE_NAME);
    if (name)
        return name;
    return label_for(graph, graph->nodes[klass].role == MH_ABSENT ? "(class not in the dump)"
                                                                  : "(anonymous class)");
}

/* C code wraps its own tables in plain Objects, and their kind says more. */
static bool goes_by_kind(const struct mh_graph *graph, const struct mh_node *node, uint32_t object)
{
    if (node->role != MH_OBJECT)
        return true;

    struct mh_text kind = mh_string(&graph->kinds, node->kind);
    return node->label == object && kind.length > 5 && memcmp(kind.bytes, "DATA ", 5) == 0;
}

bool mh_label_nodes(struct mh_graph *graph)
{
    uint32_t *by_kind = calloc(graph->kinds.index.count + 1, sizeof(*by_kind));
    uint32_t *by_class = calloc(graph->node_count, sizeof(*by_class));
    uint32_t object = label_for(graph, "Object");
    bool has_memory = by_kind && by_class && object;

    for (size_t i = 0; has_memory && i < graph->node_count; i++) {
        struct mh_node *node = &graph->nodes[i];

        node->label = 0;
        if (!mh_is_object(node))
            continue;
        if (node->role == MH_OBJECT && !by_class[node->klass])
            by_class[node->klass] = label_of_class(graph, node->klass);
        node->label = by_class[node->klass];
        if (goes_by_kind(graph, node, object)) {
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
