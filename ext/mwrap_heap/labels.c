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

bool mh_label_nodes(struct mh_graph *graph)
{
    uint32_t *by_kind = calloc(graph->kinds.index.count + 1, sizeof(*by_kind));
    uint32_t last_class = 0;
    uint32_t last_label = 0;
    bool has_memory = by_kind != NULL;

    for (struct mh_node *node = graph->nodes; has_memory && node < graph->nodes + graph->node_count;
         node++) {
        if (node->role == MH_OBJECT) {
            if (node->klass != last_class)
                last_label = label_of_class(graph, last_class = node->klass);
            node->label = last_label;
        } else if (mh_is_object(node)) {
            if (!by_kind[node->kind])
                by_kind[node->kind] = label_of_kind(graph, node->kind);
            node->label = by_kind[node->kind];
        } else {
            node->label = 0;
        }
        has_memory = node->label || !mh_is_object(node);
    }
    free(by_kind);
    return has_memory;
}
