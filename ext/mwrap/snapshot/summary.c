#include "snapshot/summary.h"

#include "base/say.h"
#include "ledger/sampling.h"
#include "ledger/sites.h"
#include "ledger/tally.h"
#include "snapshot/location.h"
#include "vm/vm.h"

enum { BYTES_WIDTH = 15, BLOCKS_WIDTH = 12 };

static void rank(struct mw_summary *summary, struct mw_summary_row row)
{
    size_t place = MW_MIN(summary->sites, MW_SUMMARY_ROWS);

    for (; place > 0 && summary->rows[place - 1].bytes < row.bytes; place--) {
        if (place < MW_SUMMARY_ROWS)
            summary->rows[place] = summary->rows[place - 1];
    }
    if (place < MW_SUMMARY_ROWS)
        summary->rows[place] = row;
    summary->sites++;
}

void mw_summary_take(struct mw_summary *summary)
{
    *summary = (struct mw_summary){0};
    for (uint32_t site = MW_SITE_DROPPED, end = mw_sites_end(); site < end; site++) {
        struct mw_tally tally = mw_tally_site(site);

        summary->bytes += tally.live_bytes;
        summary->blocks += tally.live_blocks;
        if (mw_vm_owns_code((const void *)mw_site(site)->key.address)) {
            summary->interpreter.bytes += tally.live_bytes;
            summary->interpreter.blocks += tally.live_blocks;
        } else if (tally.live_blocks > 0) {
            rank(summary, (struct mw_summary_row){site, tally.live_bytes, tally.live_blocks});
        }
    }
}

static void add_figures(struct mw_text *text, struct mw_summary_row row)
{
    mw_text_number(text, row.bytes, BYTES_WIDTH);
    mw_text_format(text, " ");
    mw_text_number(text, row.blocks, BLOCKS_WIDTH);
    mw_text_format(text, "  ");
}

static void say_line(struct mw_text *text)
{
    mw_text_end_line(text);
    mw_say_text(text);
    text->length = 0;
}

void mw_summary_print(const struct mw_summary *summary, bool after_gc)
{
    static char buffer[MW_MAX_LINE];
    struct mw_text text = {buffer, sizeof(buffer), .escaping = true};
    struct mw_summary_row rest = {.bytes = summary->bytes - summary->interpreter.bytes,
                                  .blocks = summary->blocks - summary->interpreter.blocks};

    mw_text_format(&text, "mwrap: ");
    mw_text_number(&text, summary->bytes, 0);
    mw_text_format(&text, " bytes in ");
    mw_text_number(&text, summary->blocks, 0);
    mw_text_format(&text, " blocks were live at exit%s", after_gc ? ", after a full GC" : "");
    if (mw_sample_interval)
        mw_text_format(&text, " (all figures are estimates, from sampling)");
    if (summary->blocks > 0)
        mw_text_format(&text, "\n%*s %*s  location", BYTES_WIDTH, "live bytes", BLOCKS_WIDTH,
                       "blocks");
    say_line(&text);

    for (size_t i = 0; i < MW_MIN(summary->sites, MW_SUMMARY_ROWS); i++) {
        add_figures(&text, summary->rows[i]);
        mw_location_add(&text, summary->rows[i].site);
        say_line(&text);
        rest.bytes -= summary->rows[i].bytes;
        rest.blocks -= summary->rows[i].blocks;
    }
    if (summary->sites > MW_SUMMARY_ROWS) {
        add_figures(&text, rest);
        mw_text_format(&text, "(");
        mw_text_number(&text, summary->sites - MW_SUMMARY_ROWS, 0);
        mw_text_format(&text, " more locations)");
        say_line(&text);
    }
    if (summary->interpreter.blocks > 0) {
        add_figures(&text, summary->interpreter);
        mw_text_format(&text, "(Ruby itself, outside any line: start-up, threads and GC)");
        say_line(&text);
    }
}
