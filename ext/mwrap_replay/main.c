/*
 * mwrap_replay TRACE CAP               checks a trace, and prints "name value" lines about it
 * mwrap_replay TRACE CAP CHUNKS CALLS  names its allocator, and replays the first CHUNKS chunks
 *
 * CAP is a limit on memory, in bytes. CALLS is how many calls those chunks hold.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "no_malloc.h"
#include "replay.h"

static void print_summary(const struct mr_trace *trace)
{
    const struct mw_trace_header *header = &trace->chunks.header;
    const struct mr_totals *totals = &trace->decoder.totals;
    const struct {
        const char *name;
        uint64_t value;
    } figures[] = {
        {"pid", header->pid},
        {"started", header->started},
        {"ending", header->ending},
        {"chunks", trace->chunks.count},
        {"chunks_written", header->chunks},
        {"has_torn_end", trace->chunks.ends_mid_chunk},
        {"file_bytes", trace->chunks.offset},
        {"calls", totals->calls},
        {"allocations", totals->allocations},
        {"frees", totals->frees},
        {"total_bytes", totals->bytes},
        {"inherited_blocks", totals->inherited_blocks},
        {"inherited_bytes", totals->inherited_bytes},
        {"final_live_bytes", totals->live_bytes},
        {"peak_live_bytes", totals->peak_bytes},
        {"threads", totals->threads + 1},
        {"foreign_frees", totals->foreign_frees},
        {"missed_calls", totals->missed_calls},
    };

    for (size_t i = 0; i < sizeof(figures) / sizeof(*figures); i++)
        mr_print("%s %" PRIu64, figures[i].name, figures[i].value);
    mr_print("program %.*s", (int)sizeof(header->program), header->program);
}

/* The first loaded library that defines malloc, other than mwrap, which only forwards calls. */
static const char *find_allocator(void)
{
    for (const struct link_map *object = _r_debug.r_map->l_next; object; object = object->l_next) {
        void *handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
        Dl_info found;

        if (handle && dladdr(dlsym(handle, "malloc"), &found) &&
            strcmp(found.dli_fname, object->l_name) == 0 && !dlsym(handle, "Init_mwrap"))
            return object->l_name;
    }
    return "";
}

int main(int count, char **arguments)
{
    struct mr_trace *trace = mr_map(sizeof(*trace));

    if (!trace || (count != 3 && count != 5))
        mr_fail("was not read: run `mwrap replay` instead of this program");

    const char *problem = mr_chunks_open(&trace->chunks, open(arguments[1], O_RDONLY | O_CLOEXEC));
    if (problem)
        mr_fail(problem);
    trace->decoder.memory_cap = strtoull(arguments[2], NULL, 10);
    trace->chunk_limit = count == 5 ? strtoull(arguments[3], NULL, 10) : UINT64_MAX;
    if (count == 5) {
        mr_print("allocator %s", find_allocator());
        mr_replay(trace, strtoull(arguments[4], NULL, 10));
    }
    while (mr_trace_next_chunk(trace)) {
        for (struct mr_call call; mr_decoder_next(&trace->decoder, &call);)
            continue;
    }
    print_summary(trace);
    return 0;
}
