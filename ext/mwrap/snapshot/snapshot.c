#include "snapshot/snapshot.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "ledger/sampling.h"
#include "ledger/stacks.h"
#include "ledger/tally.h"
#include "ledger/verify.h"
#include "objects/sampler.h"
#include "runs/run_mappings.h"
#include "snapshot/checksum.h"
#include "snapshot/encoder.h"
#include "snapshot/facts.h"
#include "snapshot/load_section.h"
#include "snapshot/location.h"
#include "snapshot/rss_sections.h"
#include "snapshot/run_sections.h"

enum frame_kind { RUBY_FRAME = 1, CORE_FRAME, EXTENSION_FRAME, NATIVE_FRAME, NOTE_FRAME };
enum { SITES_AT_ONCE = 256 };

static struct mw_names *const name_tables[MW_NAME_TABLES] = {&mw_files, &mw_labels, &mw_tags};

static void add_string(struct mw_buffer *out, bool as_text, const char *bytes, size_t length)
{
    if (as_text)
        mw_buffer_add(out, bytes, length);
    else
        mw_buffer_add_numbers(out, &(uint64_t){length}, 1);
}

static void add_strings(const struct mw_encoder *encoder, bool as_text)
{
    size_t start = mw_section_begin(encoder->out, as_text ? "TEXT" : "STRS");

    for (uint32_t site = MW_SITE_DROPPED; site < MW_FIRST_SITE; site++)
        add_string(encoder->out, as_text, mw_reserved_names[site], strlen(mw_reserved_names[site]));
    for (unsigned table = 0; table < MW_NAME_TABLES; table++) {
        const struct mw_name *name = MW_ACQUIRE(name_tables[table]->first);

        for (; name && name->number <= encoder->names[table]; name = MW_ACQUIRE(name->next))
            add_string(encoder->out, as_text, name->bytes, name->length);
    }
    mw_section_end(encoder->out, start);
}

static void add_frame(const struct mw_encoder *encoder, struct mw_stack_frame frame)
{
    uint64_t record[] = {NOTE_FRAME, 0, 0, mw_string_of(encoder, MW_LABEL_NAMES, frame.label)};

    if (frame.site < MW_FIRST_SITE) {
        record[3] = frame.site;
    } else if (frame.site >= MW_CORE_METHOD) {
        if (frame.site != MW_NOTE)
            record[0] = frame.site == MW_CORE_METHOD ? CORE_FRAME : EXTENSION_FRAME;
    } else {
        const struct mw_site_key *key = &mw_site(frame.site)->key;
        uint64_t position = (uint64_t)key->position;

        record[0] = key->address ? NATIVE_FRAME : RUBY_FRAME;
        record[1] = key->file ? mw_string_of(encoder, MW_FILE_NAMES, key->file->number) : 0;
        record[2] = key->address ? position : (position << 1) ^ -(position >> 63);
        if (key->address && key->file)
            record[3] = mw_string_of(encoder, MW_LABEL_NAMES, key->file->build_id);
    }
    mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
}

static void add_frames(const struct mw_encoder *encoder)
{
    size_t start = mw_section_begin(encoder->out, "FRMS");

    for (uint32_t number = 1; number <= encoder->frames; number++)
        add_frame(encoder, mw_stack_frame(number));
    for (uint32_t site = MW_SITE_DROPPED; site < encoder->survey.sites_end; site++) {
        if (encoder->sites[site].frame)
            add_frame(encoder, (struct mw_stack_frame){site, 0});
    }
    mw_section_end(encoder->out, start);
}

static void add_nodes(const struct mw_encoder *encoder)
{
    size_t start = mw_section_begin(encoder->out, "NODE");

    for (uint32_t number = 1; number <= encoder->nodes; number++) {
        struct mw_stack_node node = mw_stack_node(number);
        mw_buffer_add_numbers(encoder->out, (uint64_t[]){node.caller, node.frame}, 2);
    }
    mw_section_end(encoder->out, start);
}

static void add_site(const struct mw_encoder *encoder, uint32_t number,
                     const struct mw_tally *tally)
{
    struct mw_detail detail = mw_detail_of(number);
    uint64_t record[] = {
        encoder->sites[detail.place].frame,
        detail.ruby,
        detail.native,
        mw_string_of(encoder, MW_TAG_NAMES, detail.tag),
        mw_string_of(encoder, MW_LABEL_NAMES, detail.thread),
        tally->total,
        tally->allocations,
        tally->frees,
        tally->peak_bytes,
        tally->temporary,
    };

    mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
}

static void add_sites(const struct mw_encoder *encoder)
{
    size_t start = mw_section_begin(encoder->out, "SITE");
    uint32_t records = 0;
    uint32_t frames = encoder->frames;

    for (uint32_t first = MW_SITE_DROPPED; first < encoder->survey.sites_end;
         first += SITES_AT_ONCE) {
        struct mw_tally tallies[SITES_AT_ONCE];
        uint32_t count = MW_MIN(encoder->survey.sites_end - first, SITES_AT_ONCE);

        mw_tally_each_site(first, count, tallies);
        for (uint32_t i = 0; i < count; i++) {
            /* The places' frames follow the stacks' frames. A place precedes its details. */
            if (!mw_site(first + i)->is_detail)
                encoder->sites[first + i].frame = ++frames;
            encoder->sites[first + i].peak_bytes = tallies[i].peak_bytes;
            if (tallies[i].ever_allocated) {
                add_site(encoder, first + i, &tallies[i]);
                encoder->sites[first + i].record = ++records;
            }
        }
    }
    mw_section_end(encoder->out, start);
}

static void add_object_sites(const struct mw_encoder *encoder)
{
    size_t start = mw_section_begin(encoder->out, "OBJS");
    uint32_t records = 0;

    for (uint32_t site = MW_FIRST_SITE; site < encoder->survey.sites_end; site++) {
        struct mw_detail detail = mw_detail_of(site);
        uint64_t peak = encoder->sites[site].peak_bytes;

        if (detail.kind < MW_OBJECTS || (!encoder->survey.holdings[site].bytes && !peak))
            continue;

        uint64_t record[] = {encoder->sites[detail.place].frame, detail.ruby,
                             mw_string_of(encoder, MW_TAG_NAMES, detail.tag),
                             mw_string_of(encoder, MW_LABEL_NAMES, detail.kind - MW_OBJECTS), peak};

        mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
        encoder->sites[site].record = ++records;
    }
    mw_section_end(encoder->out, start);
}

static void add_ages(const struct mw_encoder *encoder, bool of_objects)
{
    const struct mw_buffer *groups = &encoder->survey.ages.groups;
    size_t start = mw_section_begin(encoder->out, of_objects ? "OAGE" : "AGES");

    for (size_t i = 0; i < groups->length / sizeof(struct mw_age_group); i++) {
        const struct mw_age_group *group = (const struct mw_age_group *)groups->bytes + i;
        uint64_t count =
            of_objects ? (uint64_t)(group->objects + 0.5) : mw_whole_blocks(group->weight);
        uint64_t record[] = {encoder->sites[group->site].record, group->age, group->bytes, count,
                             (uint64_t)sqrt(group->variance)};

        if (record[0] && of_objects == (group->objects > 0))
            mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record) - !of_objects);
    }
    mw_section_end(encoder->out, start);
}

/* For each record of SITE and then of OBJS, the step from the last one's number in the ledger. */
static void add_ledger_numbers(const struct mw_encoder *encoder)
{
    size_t start = mw_section_begin(encoder->out, "SNUM");

    for (int of_objects = 0; of_objects <= 1; of_objects++) {
        for (uint32_t site = MW_SITE_DROPPED, last = 0; site < encoder->survey.sites_end; site++) {
            if (!encoder->sites[site].record || (mw_kind_of(site) >= MW_OBJECTS) != of_objects)
                continue;
            mw_buffer_add_numbers(encoder->out, &(uint64_t){site - last}, 1);
            last = site;
        }
    }
    mw_section_end(encoder->out, start);
}

static void add_losses(const struct mw_encoder *encoder, const struct mw_losses *losses)
{
    size_t start = mw_section_begin(encoder->out, "SCAN");
    uint64_t records = 0;

    mw_buffer_add_numbers(encoder->out, &(uint64_t){losses->unsettled_threads}, 1);
    mw_section_end(encoder->out, start);
    start = mw_section_begin(encoder->out, "LOST");
    for (uint32_t site = MW_SITE_DROPPED; site < encoder->survey.sites_end; site++) {
        struct mw_loss *loss = &losses->by_site[site];
        uint64_t record[] = {encoder->sites[site].record, loss->direct_bytes, loss->direct_blocks,
                             loss->indirect_bytes, loss->indirect_blocks};

        if (record[0] && (loss->direct_blocks || loss->indirect_blocks)) {
            mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
            loss->record = ++records;
        }
    }
    mw_section_end(encoder->out, start);
}

static void add_sections(struct mw_encoder *encoder, const char *occasion)
{
    encoder->nodes = mw_node_count();
    encoder->frames = mw_frame_count();
    for (unsigned table = 0; table < MW_NAME_TABLES; table++)
        encoder->names[table] = MW_ACQUIRE(name_tables[table]->count);
    mw_buffer_add(encoder->out, MW_SNAPSHOT_MAGIC, strlen(MW_SNAPSHOT_MAGIC));

    size_t facts = mw_section_begin(encoder->out, "PROC");
    mw_facts_add(encoder->out, occasion, encoder->losses ? getppid() : getpid());
    mw_add_number(encoder->out, "last_major", encoder->survey.ages.last_major);
    mw_add_number(encoder->out, "settled_age", encoder->survey.ages.settled_age);
    mw_add_text(encoder->out, "checksum", "crc32");
    mw_section_end(encoder->out, facts);

    size_t facts_length = encoder->out->length - facts;
    size_t sums = mw_section_begin(encoder->out, "SUMS");
    mw_buffer_add(encoder->out, (char[MW_SUMS_SIZE]){0}, MW_SUMS_SIZE);
    mw_section_end(encoder->out, sums);
    add_strings(encoder, false);
    add_strings(encoder, true);
    add_sites(encoder);
    add_frames(encoder);
    add_nodes(encoder);
    add_ages(encoder, false);
    if (!encoder->losses && mw_sampler_interval()) {
        add_object_sites(encoder);
        add_ages(encoder, true);
    }
    if (encoder->losses) {
        add_losses(encoder, encoder->losses);
    } else {
        mw_add_rss_sections(encoder);
        mw_add_run_sections(encoder);
        mw_add_load_section(encoder);
        add_ledger_numbers(encoder);
    }
    mw_section_end(encoder->out, mw_section_begin(encoder->out, "END."));
    if (!encoder->out->failed) {
        char *bytes = encoder->out->bytes;
        mw_sums_fill(bytes + sums, bytes + encoder->out->length, bytes + facts, facts_length);
    }
}

static void encode(struct mw_encoder *encoder, const char *occasion)
{
    struct mw_survey *survey = &encoder->survey;
    struct mw_buffer entries = {0};

    mw_ledger_verify();
    if (!encoder->losses) {
        mw_run_mappings_measure(0);
        mw_run_list_take(&encoder->runs);
    }
    mw_survey_take(survey, encoder->losses              ? MW_SURVEY_BLOCKS
                           : mw_has_code(encoder->heap) ? MW_SURVEY_MEASURED
                                                        : MW_SURVEY_QUICKLY);
    encoder->sites =
        (void *)mw_buffer_reserve(&entries, survey->sites_end * sizeof(*encoder->sites));
    encoder->out->failed = !survey->holdings || !encoder->sites;
    if (!encoder->out->failed)
        add_sections(encoder, occasion);
    mw_survey_release(survey);
    mw_run_list_release(&encoder->runs);
    mw_buffer_release(&entries);
}

void mw_snapshot_encode(struct mw_buffer *buffer, const char *occasion,
                        const struct mw_losses *losses)
{
    bool was_asked_for = !losses && strcmp(occasion, "periodic") != 0 &&
                         strcmp(occasion, "start") != 0 && strcmp(occasion, "rise") != 0;
    struct mw_heap_usage *heap = was_asked_for ? mw_heap_usage_take_pending() : NULL;

    encode(&(struct mw_encoder){.out = buffer, .losses = losses, .heap = heap}, occasion);
    mw_heap_usage_release(heap);
}

void mw_snapshot_encode_measured(struct mw_buffer *buffer, const char *occasion,
                                 const struct mw_heap_usage *heap)
{
    encode(&(struct mw_encoder){.out = buffer, .heap = heap}, occasion);
}
