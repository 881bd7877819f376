#include "ledger/spikes.h"

#include <string.h>

#include "base/clock.h"
#include "ledger/names.h"

#define PERIOD_MICROSECONDS (5 * 60 * 1000000ULL)

struct spike {
    struct mw_run_figures figures;
    size_t count;
    struct mw_run_holding holdings[MW_HOLDINGS_OF_A_SPIKE];
};

struct tag_record {
    uint64_t count;
    uint64_t peak;
    uint64_t period; /* that `recent[0]` is of; `recent[1]` is of the one before */
    uint64_t recent[2];
};

static struct spike spikes[MW_SPIKES];
static size_t spike_count;
static struct tag_record tags[MW_MAX_TAGS + 1];
static uint32_t tags_end;

void mw_spikes_forget(void)
{
    memset(tags, 0, tags_end * sizeof(*tags));
    spike_count = tags_end = 0;
}

static void move_to_period(struct tag_record *record, uint64_t time)
{
    uint64_t period = time / PERIOD_MICROSECONDS;

    if (period != record->period) {
        record->recent[1] = period == record->period + 1 ? record->recent[0] : 0;
        record->recent[0] = 0;
        record->period = period;
    }
}

/* What is unsure may well be garbage, but must not leave a large run out of the record. */
static uint64_t rank_of(const struct mw_run_figures *figures)
{
    return figures->peak + figures->unsure / 8;
}

/* The smallest of the tag's, if it has its fill, or else a new one, or else the smallest of all. */
static struct spike *place_for(uint32_t tag)
{
    struct spike *least = spikes;
    struct spike *least_of_tag = NULL;
    unsigned of_tag = 0;

    for (struct spike *spike = spikes; spike < spikes + spike_count; spike++) {
        if (rank_of(&spike->figures) < rank_of(&least->figures))
            least = spike;
        if (spike->figures.tag == tag &&
            (of_tag++ == 0 || rank_of(&spike->figures) < rank_of(&least_of_tag->figures)))
            least_of_tag = spike;
    }
    if (of_tag >= MW_SPIKES_OF_ONE_TAG)
        return least_of_tag;
    if (spike_count == MW_SPIKES)
        return least;
    spikes[spike_count].figures = (struct mw_run_figures){0};
    return &spikes[spike_count++];
}

void mw_spikes_add(const struct mw_run *run, struct mw_run_figures figures)
{
    struct tag_record *record = &tags[figures.tag];

    tags_end = MW_MAX(tags_end, figures.tag + 1);
    move_to_period(record, figures.started + figures.duration);
    record->count += !figures.resumes;
    record->peak = MW_MAX(record->peak, figures.peak);
    record->recent[0] = MW_MAX(record->recent[0], figures.peak);

    struct spike *spike = rank_of(&figures) ? place_for(figures.tag) : NULL;

    if (spike && rank_of(&figures) > rank_of(&spike->figures)) {
        spike->figures = figures;
        spike->count = mw_run_holdings(run, spike->holdings, MW_HOLDINGS_OF_A_SPIKE);
    }
}

static void list_run(struct mw_run_list *list, struct mw_listed_run run)
{
    run.first_holding = list->holdings.length / sizeof(struct mw_run_holding);
    list->holdings.length += run.holdings * sizeof(struct mw_run_holding);
    mw_buffer_add(&list->runs, &run, sizeof(run));
}

static void list_record(struct mw_run_list *list)
{
    for (const struct spike *spike = spikes; spike < spikes + spike_count; spike++) {
        void *room = mw_buffer_reserve(&list->holdings, sizeof(spike->holdings));

        if (room)
            memcpy(room, spike->holdings, spike->count * sizeof(*spike->holdings));
        list_run(list, (struct mw_listed_run){spike->figures, true, 0, room ? spike->count : 0});
    }
    for (uint32_t tag = 1; tag < tags_end; tag++) {
        struct tag_record record = tags[tag];

        move_to_period(&record, mw_clock_microseconds(CLOCK_REALTIME));

        struct mw_tag_runs runs = {tag, record.count, record.peak,
                                   MW_MAX(record.recent[0], record.recent[1])};

        if (record.count || record.peak)
            mw_buffer_add(&list->tags, &runs, sizeof(runs));
    }
}

static void list_open_run(const struct mw_run *run, struct mw_run_figures figures, void *argument)
{
    struct mw_run_list *list = argument;

    if (!run) {
        list_record(list);
        return;
    }

    size_t count = mw_run_holding_count(run);
    size_t wanted = figures.measure ? count : MW_MIN(count, MW_HOLDINGS_OF_A_SPIKE);
    void *room = mw_buffer_reserve(&list->holdings, wanted * sizeof(struct mw_run_holding));

    list_run(list, (struct mw_listed_run){figures, false, 0,
                                          room ? mw_run_holdings(run, room, wanted) : 0});
}

void mw_run_list_take(struct mw_run_list *list)
{
    mw_runs_each(list_open_run, list);
}

void mw_run_list_release(struct mw_run_list *list)
{
    mw_buffer_release(&list->runs);
    mw_buffer_release(&list->holdings);
    mw_buffer_release(&list->tags);
}
