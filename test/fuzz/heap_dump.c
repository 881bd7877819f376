/* A fuzz target for the reader of heap dumps, and for all that is computed from what it accepts. */
#include <stdlib.h>

#include "mwrap_heap/dump/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void examine(struct mh_builder *builder)
{
    struct mh_graph *graph = &builder->graph;
    struct mh_selection last = {(uint32_t)graph->node_count - 1};
    struct mh_sums sums[3] = {0};
    uint64_t *identities = calloc(graph->node_count, sizeof(*identities));
    uint64_t reached_bytes = 0;

    require(mh_find_dominators(graph) && mh_find_paths(graph));
    require(mh_find_holder(graph, (uint32_t[]){1, 3}, 2, &(struct mh_holder){0}));
    require(mh_list_identities(graph, identities) == builder->objects);
    for (size_t i = 0; i < graph->reached_count; i++)
        reached_bytes += graph->nodes[graph->reached[i]].bytes;
    require(graph->retained[0] <= reached_bytes && reached_bytes <= builder->bytes);
    require(mh_sum_objects(graph, true, NULL, &sums[0]) &&
            mh_sum_by_path(graph, last, false, &sums[1]) &&
            mh_sum_referrers(graph, last, &sums[2]));
    for (size_t i = 0; i < 3; i++)
        mh_sums_free(&sums[i]);
    free(identities);
}

/*
 * Most inputs get two valid lines in front, so that the graph has a root and a class to start from.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char start[] =
        "{\"type\":\"ROOT\", \"root\":\"vm\", \"references\":[\"0x1\", \"0x2\"]}\n"
        "{\"address\":\"0x1\", \"type\":\"CLASS\", \"name\":\"A\", \"references\":[\"0x3\"]}\n";
    struct mh_reader reader = {.builder.keeps_fingerprints = size % 2};
    const char *text = (const char *)data;

    require(!mh_reader_feed(&reader, start, size % 7 ? sizeof(start) - 1 : 0));
    if (!mh_reader_feed(&reader, text, size / 2) &&
        !mh_reader_feed(&reader, text + size / 2, size - size / 2) && !mh_reader_finish(&reader))
        examine(&reader.builder);
    mh_reader_free(&reader);
    return 0;
}
