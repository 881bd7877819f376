#include "ledger/spikes.h"

#include <string.h>

#include "base/clock.h"
#include "ledger/names.h"
#include "ledger/state.h"

#define PERIOD_MICROSECONDS (5 * 60 * 1000000ULL)

struct mw_spike mw_spikes[MW_SPIKES];
size_t mw_spike_count;
struct mw_tag_record mw_tag_records[MW_MAX_TAGS + 1];
uint32_t mw_tag_records_end;

void mw_spikes_forget(void)
{
    memset(mw_tag_records, 0, mw_tag_records_end * sizeof(*mw_tag_records));
    mw_spike_count = mw_tag_records_end = 0;
}

static void move_to_period(struct mw_tag_record *record, uint64_t time)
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
static struct mw_spike *place_for(uint32_t tag)
{
    struct mw_spike *least = mw_spikes;
    struct mw_spike *least_of_tag = NULL;
    unsigned of_tag = 0;

    for (struct mw_spike *spike = mw_spikes; spike < mw_spikes + mw_spike_count; spike++) {
        if (rank_of(&spike->figures) < rank_of(&least->figures))
            least = spike;
        if (spike->figures.tag == tag &&
            (of_tag++ == 0 || rank_of(&spike->figures) < rank_of(&least_of_tag->figures)))
            least_of_tag = spike;
    }
    if (of_tag >= MW_SPIKES_OF_ONE_TAG)
        return least_of_tag;
    if (mw_spike_count == MW_SPIKES)
        return least;
    mw_spikes[mw_spike_count].figures = (struct mw_run_figures){0};
    return &mw_spikes[mw_spike_count++];
}

void mw_spikes_add(const struct mw_run *run, struct mw_run_figures figures)
{
    struct mw_tag_record *record = &mw_tag_records[figures.tag];

    mw_tag_records_end = MW_MAX(mw_tag_records_end, figures.tag + 1);
    move_to_period(record, figures.started + figures.duration);
    record->count += !figures.resumes;
    record->peak = MW_MAX(record->peak, figures.peak);
    record->recent[0] = MW_MAX(record->recent[0], figures.peak);

    struct mw_spike *spike = rank_of(&figures) ? place_for(figures.tag) : NULL;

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
    for (const struct mw_spike *spike = mw_spikes; spike < mw_spikes + mw_spike_count; spike++) {
        void *room = mw_buffer_reserve(&list->holdings, sizeof(spike->holdings));

        if (room)
            memcpy(room, spike->holdings, spike->count * sizeof(*spike->holdings));
        list_run(list, (struct mw_listed_run){spike->figures, true, 0, room ? spike->count : 0});
    }
    for (uint32_t tag = 1; tag < mw_tag_records_end; tag++) {
        struct mw_tag_record record = mw_tag_records[tag];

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
