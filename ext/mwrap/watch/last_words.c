#include "watch/last_words.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/mappings.h"
#include "base/say.h"
#include "base/sort.h"
#include "ledger/spikes.h"
#include "ledger/stacks.h"
#include "ledger/tally.h"
#include "locate/locate.h"
#include "objects/sampler.h"
#include "runs/run_mappings.h"
#include "snapshot/encoder.h"
#include "snapshot/facts.h"
#include "snapshot/location.h"
#include "vm/library_folders.h"

enum { RUNS_SHOWN = 4, LINES_OF_A_RUN = 2, LINES_OF_THE_PROCESS = 3, LONGEST_TITLE = 120 };
enum { LEAST_COUNTED = 16 << 10, LEAST_SHOWN = 1000000, SITES_AT_ONCE = 256, MOST_LINES = 512 };
enum { PATIENCE_MILLISECONDS = 50 };

/* The memory that one line of the application led to, and the place that made most of it. */
struct line {
    uint32_t app;
    uint32_t place;
    uint64_t bytes;
    uint64_t place_bytes;
};

/* After Mwrap.stop and Mwrap.start, two threads may watch for a moment. */
static struct mw_lock lock;
static bool is_unheard;
static struct line lines[MOST_LINES];
static size_t line_count;

static bool is_application(uint32_t site)
{
    const struct mw_site_key *key =
        site >= MW_FIRST_SITE && site < MW_CORE_METHOD ? &mw_site(site)->key : NULL;
    const char *path = key && key->file && !key->address ? key->file->bytes : "";

    for (size_t i = 0; mw_library_folder(i); i++) {
        if (strncmp(path, mw_library_folder(i), strlen(mw_library_folder(i))) == 0)
            return false;
    }
    /* In a checkout, mwrap's own middleware is in no gem's folder. */
    if (strstr(path, "/lib/mwrap/") && !strstr(path, "/var/lib/mwrap/"))
        return false;
    return path[0] && !strchr("<(", path[0]) && !strstr(path, "/gems/") && !strstr(path, "/bin/");
}

static uint32_t application_line(struct mw_detail detail)
{
    for (uint32_t node = detail.ruby; node; node = mw_stack_node(node).caller) {
        uint32_t site = mw_stack_frame(mw_stack_node(node).frame).site;

        if (is_application(site))
            return site;
    }
    return detail.place;
}

/* With no room left, a new line replaces the smallest. */
static void count(uint32_t site, uint64_t bytes)
{
    if (bytes < LEAST_COUNTED || mw_is_ruby_itself(site))
        return;

    struct mw_detail detail = mw_detail_of(site);
    uint32_t app = application_line(detail);
    struct line *line = lines;
    struct line *least = lines;

    for (; line < lines + line_count && line->app != app; line++)
        least = line->bytes < least->bytes ? line : least;
    if (line == lines + line_count) {
        line = line_count < MOST_LINES ? &lines[line_count++] : least;
        *line = (struct line){app};
    }
    line->bytes += bytes;
    if (bytes > line->place_bytes)
        *line = (struct line){app, detail.place, line->bytes, bytes};
}

static void count_process(void)
{
    static struct mw_tally tallies[SITES_AT_ONCE];

    for (uint32_t first = MW_FIRST_SITE, end = mw_sites_end(); first < end;
         first += SITES_AT_ONCE) {
        mw_tally_each_site(first, MW_MIN(end - first, SITES_AT_ONCE), tallies);
        for (uint32_t site = first; site < MW_MIN(end, first + SITES_AT_ONCE); site++) {
            if (mw_kind_of(site) != MW_MAPPINGS)
                count(site, tallies[site - first].live_bytes);
        }
    }
    for (struct mw_mapping part = {0}; part.end < UINTPTR_MAX;) {
        part = mw_mapping_at(part.end);
        if (part.owner >= MW_FIRST_SITE && part.owner < MW_OWNER_ALLOCATOR)
            count(part.owner, mw_resident_for_site(part.start, part.end, part.owner));
    }
}

static void add_megabytes(struct mw_text *text, const char *before, uint64_t bytes)
{
    unsigned long long tenths = (bytes + 50000) / 100000;

    mw_text_format(text, "%s%llu.%llu MB", before, tenths / 10, tenths % 10);
}

static void say_line(struct mw_text *text)
{
    mw_text_end_line(text);
    /* A reader that has stopped must not hold up the snapshot that follows. */
    is_unheard =
        is_unheard || poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, PATIENCE_MILLISECONDS) <= 0;
    if (!is_unheard)
        mw_say_text(text);
    text->length = 0;
    mw_text_format(text, "mwrap: process %ld: ", (long)getpid());
}

static bool holds_more(const void *first, const void *second)
{
    return ((const struct line *)first)->bytes > ((const struct line *)second)->bytes;
}

static void say_lines(struct mw_text *text, size_t most)
{
    mw_sort(lines, line_count, sizeof(*lines), &(struct line){0}, holds_more);
    for (size_t i = 0; i < MW_MIN(line_count, most) && lines[i].bytes >= LEAST_SHOWN; i++) {
        add_megabytes(text, "    ~", lines[i].bytes);
        mw_text_format(text, " at ");
        mw_location_add(text, lines[i].app);
        if (lines[i].place != lines[i].app) {
            mw_text_format(text, ", through ");
            mw_location_add(text, lines[i].place);
        }
        say_line(text);
    }
    line_count = 0;
}

static void say_run(struct mw_text *text, const struct mw_run_list *list,
                    const struct mw_listed_run *run)
{
    const struct mw_run_holding *holdings = (const void *)list->holdings.bytes;
    const struct mw_name *tag = MW_ACQUIRE(mw_tags.first);
    unsigned long long tenths = run->figures.duration / 100000;

    while (tag && tag->number != run->figures.tag)
        tag = MW_ACQUIRE(tag->next);
    mw_text_format(text, "  ");
    mw_text_add(text, tag ? tag->bytes : "", tag ? tag->length : 0);
    mw_text_format(text, " has been running for %llu.%llu s", tenths / 10, tenths % 10);
    add_megabytes(text, ", and holds ~", run->figures.live);
    say_line(text);
    for (size_t i = run->first_holding; i < run->first_holding + run->holdings; i++)
        count(holdings[i].site, holdings[i].live);
    say_lines(text, LINES_OF_A_RUN);
}

static bool is_open(const struct mw_listed_run *run)
{
    return !run->has_ended && !run->figures.measure;
}

static bool comes_first(const void *one, const void *other)
{
    const struct mw_listed_run *first = one;
    const struct mw_listed_run *second = other;

    if (is_open(first) != is_open(second))
        return is_open(first);
    return first->figures.live + first->figures.unsure >
           second->figures.live + second->figures.unsure;
}

static void say_runs(struct mw_text *text)
{
    struct mw_run_list list = {0};
    size_t open = 0;

    mw_run_mappings_measure(0);
    mw_run_list_take(&list);

    struct mw_listed_run *runs = (void *)list.runs.bytes;
    size_t all = list.runs.length / sizeof(*runs);

    mw_sort(runs, all, sizeof(*runs), &(struct mw_listed_run){0}, comes_first);
    for (; open < all && is_open(&runs[open]); open++) {
        if (open < RUNS_SHOWN)
            say_run(text, &list, &runs[open]);
    }
    if (open > RUNS_SHOWN)
        mw_text_format(text, "  %zu more are running, and each holds less", open - RUNS_SHOWN);
    else if (open == 0)
        mw_text_format(text, "  no tagged request or job is running");
    if (open > RUNS_SHOWN || open == 0)
        say_line(text);
    mw_run_list_release(&list);
}

void mw_say_last_words(uint64_t rss, uint64_t used, uint64_t limit)
{
    static char buffer[2 * MW_MAX_LINE];
    struct mw_text text = {buffer, sizeof(buffer), .escaping = true};
    char title[LONGEST_TITLE];

    mw_lock(&lock);
    is_unheard = false;
    mw_text_format(&text, "mwrap: process %ld: ", (long)getpid());
    add_megabytes(&text, "memory alarm. The RSS is ", rss);
    if (limit) {
        add_megabytes(&text, ", and the container uses ", used);
        add_megabytes(&text, " of ", limit);
    }
    mw_text_format(&text, " (");
    mw_text_add(&text, title, strlen(mw_read_title(title, sizeof(title))));
    mw_text_format(&text, ")");
    say_line(&text);
    say_runs(&text);
    mw_text_format(&text, "  the whole process holds most at these lines%s",
                   mw_sampler_interval() ? "" : ", not counting Ruby's objects");
    say_line(&text);
    count_process();
    say_lines(&text, LINES_OF_THE_PROCESS);
    mw_unlock(&lock);
}
