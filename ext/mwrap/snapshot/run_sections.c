#include "snapshot/run_sections.h"

static void add_runs(const struct mw_encoder *encoder)
{
    const struct mw_listed_run *runs = (const void *)encoder->runs.runs.bytes;
    size_t start = mw_section_begin(encoder->out, "RUNS");

    for (size_t i = 0; i < encoder->runs.runs.length / sizeof(*runs); i++) {
        const struct mw_run_figures *run = &runs[i].figures;
        uint64_t record[] = {mw_string_of(encoder, MW_TAG_NAMES, run->tag),
                             run->measure,
                             runs[i].has_ended,
                             run->started / 1000,
                             run->duration,
                             run->peak_time / 1000,
                             run->allocated,
                             run->live,
                             run->peak,
                             run->unsure,
                             runs[i].holdings};

        mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
    }
    mw_section_end(encoder->out, start);
}

static void add_holdings(const struct mw_encoder *encoder)
{
    const struct mw_run_holding *holdings = (const void *)encoder->runs.holdings.bytes;
    size_t start = mw_section_begin(encoder->out, "HELD");

    for (size_t i = 0; i < encoder->runs.holdings.length / sizeof(*holdings); i++) {
        struct mw_detail detail = mw_detail_of(holdings[i].site);
        uint64_t record[] = {encoder->sites[detail.place].frame, detail.ruby,
                             MW_MIN(detail.kind, MW_OBJECTS), holdings[i].at_peak,
                             holdings[i].live};

        mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
    }
    mw_section_end(encoder->out, start);
}

static void add_tags(const struct mw_encoder *encoder)
{
    const struct mw_tag_runs *tags = (const void *)encoder->runs.tags.bytes;
    size_t start = mw_section_begin(encoder->out, "TAGS");

    for (size_t i = 0; i < encoder->runs.tags.length / sizeof(*tags); i++) {
        uint64_t record[] = {mw_string_of(encoder, MW_TAG_NAMES, tags[i].tag), tags[i].count,
                             tags[i].peak, tags[i].recent_peak};

        mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
    }
    mw_section_end(encoder->out, start);
}

void mw_add_run_sections(const struct mw_encoder *encoder)
{
    const struct mw_run_list *list = &encoder->runs;

    encoder->out->failed |= list->runs.failed || list->holdings.failed || list->tags.failed;
    add_runs(encoder);
    add_holdings(encoder);
    add_tags(encoder);
}
