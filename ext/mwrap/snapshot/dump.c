#include "snapshot/dump.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/descriptor.h"
#include "base/memory.h"
#include "ledger/pages.h"
#include "ledger/sites.h"
#include "snapshot/location.h"
#include "vm/vm.h"

struct writer {
    int fd;
    int error;
    struct mw_text text;
    size_t batched; /* the length of the lines before the newest one */
};

void mw_dump_line(struct mw_text *text, uint32_t site, const struct mw_tally *tally)
{
    text->escaping = true;
    mw_text_format(text, "%16" PRIu64 " %12" PRIu64 " ", tally->total, tally->allocations);
    mw_location_add(text, site);
    mw_text_end_line(text);
}

static void flush(struct writer *writer, size_t length)
{
    if (!writer->error)
        writer->error = mw_write_all(writer->fd, writer->text.bytes, length);
    writer->text.length -= length;
    memmove(writer->text.bytes, writer->text.bytes + length, writer->text.length);
}

/* Writes of up to PIPE_BUF bytes are atomic, so lines are batched up to that size. */
static void line_added(struct writer *writer)
{
    if (writer->text.length > PIPE_BUF)
        flush(writer, writer->batched);
    if (writer->text.length > PIPE_BUF)
        flush(writer, writer->text.length);
    writer->batched = writer->text.length;
}

static void write_sites(struct writer *writer, uint64_t min)
{
    for (uint32_t site = MW_SITE_DROPPED, end = mw_sites_end(); site < end; site++) {
        struct mw_tally tally = mw_tally_site(site);

        if (tally.total > min && !writer->error) {
            mw_dump_line(&writer->text, site, &tally);
            line_added(writer);
        }
    }
}

/* Not %f, which follows the program's locale. */
static void add_decimal(struct mw_text *text, const char *kind, const char *name, double value)
{
    uint64_t thousandths = (uint64_t)(value * 2000 + 1) / 2;

    mw_text_format(text, "%s_%s: %" PRIu64 ".%03" PRIu64 "\n", kind, name, thousandths / 1000,
                   thousandths % 1000);
}

static void add_spans(struct mw_text *text, const char *kind, const struct mw_spans *spans)
{
    mw_text_format(text, "%s_max: %" PRId64 "\n", kind, spans->max);
    mw_text_format(text, "%s_min: %" PRId64 "\n", kind, spans->min);
    add_decimal(text, kind, "mean", spans->mean);
    add_decimal(text, kind, "stddev", mw_spans_stddev(spans));
}

static void write_page_stats(struct writer *writer)
{
    struct mw_page_stats stats = mw_page_stats();

    add_spans(&writer->text, "lifespan", &stats.lifespans);
    add_spans(&writer->text, "deathspan", &stats.deathspans);
    mw_text_format(&writer->text, "resurrects: %" PRIu64 "\n", stats.deathspans.count);
    mw_text_format(&writer->text, "gc_count: %" PRIu32 "\n", mw_vm_generation());
    line_added(writer);
}

static void write_live_pages(struct writer *writer)
{
    size_t room = mw_live_pages(NULL, 0) + 1;
    struct mw_live_page *pages = mw_memory_map(room * sizeof(*pages));

    if (!pages) {
        writer->error = ENOMEM;
        return;
    }

    size_t count = mw_live_pages(pages, room);
    for (size_t i = 0; i < MW_MIN(count, room); i++) {
        mw_text_format(&writer->text, "0x%" PRIxPTR "\t%" PRIu32 "\n", pages[i].address,
                       pages[i].generation);
        line_added(writer);
    }
    mw_memory_unmap(pages, room * sizeof(*pages));
}

int mw_dump_write(int fd, const struct mw_options *options)
{
    static char buffer[PIPE_BUF + MW_MAX_LINE];
    struct writer writer = {.fd = fd, .text = {buffer, sizeof(buffer)}};

    if (!(options->dump_heap & MW_DUMP_NO_SITES))
        write_sites(&writer, options->dump_min);
    if (options->dump_heap & MW_DUMP_PAGE_STATS)
        write_page_stats(&writer);
    if (options->dump_heap & MW_DUMP_LIVE_PAGES)
        write_live_pages(&writer);
    flush(&writer, writer.text.length);
    return writer.error;
}
