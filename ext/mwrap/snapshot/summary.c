#include "snapshot/summary.h"

#include "base/options.h"
#include "base/procfs.h"
#include "base/say.h"
#include "ledger/peak.h"
#include "ledger/sampling.h"
#include "ledger/sites.h"
#include "ledger/tally.h"
#include "locate/locate.h"
#include "objects/sampler.h"
#include "snapshot/location.h"
#include "snapshot/survey.h"
#include "vm/features.h"

enum { BYTES_WIDTH = 15, BLOCKS_WIDTH = 12, INDENT = BYTES_WIDTH + BLOCKS_WIDTH + 5 };

/* Less than this, or than a tenth of the blocks, is not worth a word. */
enum { LEAST_ABSENT_BYTES = 1000000 };
/* Any program may have this much garbage at its peak. */
enum { LEAST_ABOVE_EXIT = 32 << 20 };

static uint64_t memory_of(const struct mw_summary_row *row)
{
    return row->live_bytes + row->object_bytes + row->mapped_bytes;
}

static void add(struct mw_summary_row *sum, const struct mw_summary_row *row)
{
    sum->live_bytes += row->live_bytes;
    sum->blocks += row->blocks;
    sum->absent_bytes += row->absent_bytes;
    sum->object_bytes += row->object_bytes;
    sum->mapped_bytes += row->mapped_bytes;
}

static void rank(struct mw_summary *summary, struct mw_summary_row row)
{
    size_t count = MW_MIN(summary->ranked, MW_SUMMARY_ROWS);

    for (size_t place = 0; place < count; place++) {
        struct mw_summary_row smaller = summary->rows[place];

        if (memory_of(&smaller) < memory_of(&row)) {
            summary->rows[place] = row;
            row = smaller;
        }
    }
    if (count < MW_SUMMARY_ROWS)
        summary->rows[count] = row;
    else
        add(&summary->rest, &row);
    summary->ranked++;
}

static void sum_by_place(const struct mw_survey *survey, struct mw_summary_row *places)
{
    for (uint32_t site = MW_SITE_DROPPED; survey->holdings && site < survey->sites_end; site++) {
        struct mw_holding held = survey->holdings[site];
        struct mw_summary_row *place = &places[mw_place_of(site)];
        struct mw_tally tally;

        mw_tally_each_site(site, 1, &tally);
        place->peak_bytes += tally.peak_bytes;
        if (mw_kind_of(site) == MW_BLOCKS)
            place->absent_bytes += held.absent_bytes;
        else if (mw_kind_of(site) == MW_MAPPINGS)
            place->mapped_bytes += held.bytes;
        else
            place->object_bytes += held.bytes;
    }
}

static void add_place(struct mw_summary *summary, uint32_t site, struct mw_summary_row row)
{
    struct mw_tally tally = mw_tally_site(site);

    row.site = site;
    row.live_bytes = tally.live_bytes;
    row.blocks = tally.live_blocks;
    add(&summary->total, &row);
    if (row.peak_bytes > memory_of(&row) + summary->shrunk_bytes) {
        summary->shrunk_site = site;
        summary->shrunk_bytes = row.peak_bytes - memory_of(&row);
    }
    if (mw_is_ruby_itself(site))
        add(&summary->interpreter, &row);
    else if (row.blocks > 0 || memory_of(&row) > 0)
        rank(summary, row);
}

void mw_summary_take(struct mw_summary *summary)
{
    struct mw_survey survey = {0};
    struct mw_buffer memory = {0};

    mw_survey_take(&survey, MW_SURVEY_QUICKLY);
    memory.failed = !survey.holdings;

    struct mw_summary_row *places =
        (void *)mw_buffer_reserve(&memory, survey.sites_end * sizeof(*places));

    *summary = (struct mw_summary){.peak_bytes = mw_peak_bytes(),
                                   .peak_rss = mw_proc_peak_rss(),
                                   .object_interval = mw_sampler_interval(),
                                   .object_problem = mw_sampler_problem(),
                                   .has_blocks_alone = !places};
    if (places)
        sum_by_place(&survey, places);
    for (uint32_t site = MW_SITE_DROPPED; site < survey.sites_end; site++) {
        if (!mw_site(site)->is_detail)
            add_place(summary, site, places ? places[site] : (struct mw_summary_row){0});
    }
    mw_buffer_release(&memory);
    mw_survey_release(&survey);
}

static void say_line(struct mw_text *text)
{
    mw_text_end_line(text);
    mw_say_text(text);
    text->length = 0;
}

static void add_bytes(struct mw_text *text, uint64_t bytes, bool is_estimate, int width)
{
    char digits[32];
    struct mw_text number = {digits, sizeof(digits)};

    mw_text_format(&number, "%s", is_estimate ? "~" : "");
    mw_text_number(&number, bytes, 0);
    mw_text_format(text, "%*.*s", width, (int)number.length, digits);
}

static bool has_estimated_objects(const struct mw_summary *summary,
                                  const struct mw_summary_row *row)
{
    return row->object_bytes > 0 && summary->object_interval > MW_ALL_OBJECTS;
}

static bool has_absent_blocks(const struct mw_summary_row *row)
{
    return row->absent_bytes >= MW_MAX(LEAST_ABSENT_BYTES, row->live_bytes / 10);
}

static bool has_parts(const struct mw_summary_row *row)
{
    return memory_of(row) > row->live_bytes || has_absent_blocks(row);
}

static void add_parts(struct mw_text *text, const struct mw_summary *summary,
                      const struct mw_summary_row *row)
{
    const char *comma = "";

    if (row->live_bytes) {
        add_bytes(text, row->live_bytes, false, 0);
        mw_text_format(text, " from malloc");
        comma = ", ";
    }
    if (has_absent_blocks(row)) {
        mw_text_format(text, " (");
        add_bytes(text, row->absent_bytes, false, 0);
        mw_text_format(text, " not resident)");
    }
    if (row->object_bytes) {
        mw_text_format(text, "%s", comma);
        add_bytes(text, row->object_bytes, has_estimated_objects(summary, row), 0);
        mw_text_format(text, " in Ruby objects");
        comma = ", ";
    }
    if (row->mapped_bytes) {
        mw_text_format(text, "%s", comma);
        add_bytes(text, row->mapped_bytes, false, 0);
        mw_text_format(text, " mapped");
    }
}

static void begin_row(struct mw_text *text, const struct mw_summary *summary,
                      const struct mw_summary_row *row)
{
    add_bytes(text, memory_of(row), has_estimated_objects(summary, row), BYTES_WIDTH);
    mw_text_format(text, " ");
    mw_text_number(text, row->blocks, BLOCKS_WIDTH);
    mw_text_format(text, "  ");
}

static void end_row(struct mw_text *text, const struct mw_summary *summary,
                    const struct mw_summary_row *row)
{
    say_line(text);
    if (has_parts(row)) {
        mw_text_format(text, "%*s", INDENT, "");
        add_parts(text, summary, row);
        say_line(text);
    }
}

static void say_heading(struct mw_text *text, const struct mw_summary *summary, bool after_gc)
{
    const struct mw_summary_row *total = &summary->total;

    mw_text_format(text, "mwrap: ");
    mw_text_number(text, total->live_bytes, 0);
    mw_text_format(text, " bytes in ");
    mw_text_number(text, total->blocks, 0);
    mw_text_format(text, " blocks were live at exit%s", after_gc ? ", after a full GC" : "");
    if (mw_sample_interval)
        mw_text_format(text, " (all figures are estimates, from sampling)");
    if (has_parts(total)) {
        mw_text_format(text, "\nIn all, ");
        add_bytes(text, memory_of(total), has_estimated_objects(summary, total), 0);
        mw_text_format(text, " bytes: ");
        add_parts(text, summary, total);
        mw_text_format(text, "%s",
                       has_estimated_objects(summary, total) ? " (~ marks an estimate)" : "");
    }
    if (summary->has_blocks_alone)
        mw_text_format(text,
                       "\nObjects and mappings are left out: there was no memory to count them");
    else if (summary->object_problem)
        mw_text_format(text, "\nRuby's objects are left out, because %s", summary->object_problem);
    if (mw_why_off(MW_FEATURE_FRAMES))
        mw_text_format(text, "\nLines come from Ruby's public API, and may be 0 under a JIT: %s",
                       mw_why_off(MW_FEATURE_FRAMES));
    if (total->blocks > 0 || memory_of(total) > 0)
        mw_text_format(text, "\n%*s %*s  location", BYTES_WIDTH, "live bytes", BLOCKS_WIDTH,
                       "blocks");
    say_line(text);
}

/* Blocks that were never touched, as those of idle threads, make a peak that cost nothing. */
static bool has_notable_peak(const struct mw_summary *summary)
{
    uint64_t least = memory_of(&summary->total) + LEAST_ABOVE_EXIT;

    return summary->shrunk_bytes && summary->peak_bytes >= least &&
           summary->peak_rss + summary->total.absent_bytes >= least;
}

/* Only Ruby programs write snapshots. */
static void say_peak(struct mw_text *text, const struct mw_summary *summary, bool is_ruby)
{
    mw_text_format(text, "At its peak the process had ");
    add_bytes(text, summary->peak_bytes, true, 0);
    mw_text_format(text, " bytes allocated, touched or not. Its RSS reached ");
    add_bytes(text, summary->peak_rss, false, 0);
    mw_text_format(text, "\nOf what it has freed since, ");
    add_bytes(text, summary->shrunk_bytes, true, 0);
    mw_text_format(text, " came from ");
    mw_location_add(text, summary->shrunk_site);
    say_line(text);
    if (!is_ruby)
        return;
    mw_text_format(text, "To see more lines, run with `--out DIR`, and then `mwrap spikes DIR`");
    say_line(text);
}

void mw_summary_print(const struct mw_summary *summary, bool after_gc)
{
    static char buffer[MW_MAX_LINE];
    struct mw_text text = {buffer, sizeof(buffer), .escaping = true};

    say_heading(&text, summary, after_gc);
    for (size_t i = 0; i < MW_MIN(summary->ranked, MW_SUMMARY_ROWS); i++) {
        begin_row(&text, summary, &summary->rows[i]);
        mw_location_add(&text, summary->rows[i].site);
        end_row(&text, summary, &summary->rows[i]);
    }
    if (summary->ranked > MW_SUMMARY_ROWS) {
        begin_row(&text, summary, &summary->rest);
        mw_text_format(&text, "(");
        mw_text_number(&text, summary->ranked - MW_SUMMARY_ROWS, 0);
        mw_text_format(&text, " more locations)");
        say_line(&text);
    }
    if (summary->interpreter.blocks > 0 || memory_of(&summary->interpreter) > 0) {
        begin_row(&text, summary, &summary->interpreter);
        mw_text_format(&text, "(Ruby itself, outside any line: start-up, threads and GC)");
        say_line(&text);
    }
    if (has_notable_peak(summary))
        say_peak(&text, summary, after_gc);
}
