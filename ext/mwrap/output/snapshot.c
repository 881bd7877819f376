#include "output/snapshot.h"

#include <string.h>
#include <unistd.h>

#include "ledger/sampling.h"
#include "ledger/sites.h"
#include "ledger/stacks.h"
#include "ledger/tally.h"
#include "output/census.h"
#include "output/encoder.h"
#include "output/facts.h"
#include "output/location.h"
#include "vm/vm.h"

enum frame_kind { RUBY_FRAME = 1, CORE_FRAME, EXTENSION_FRAME, NATIVE_FRAME, NOTE_FRAME };
enum { SITES_AT_ONCE = 256 };

static struct mw_names *const name_tables[MW_NAME_TABLES] = {&mw_files, &mw_labels, &mw_tags};

static uint64_t string_of(const struct mw_encoder *encoder, unsigned table, uint32_t number)
{
    uint64_t before = MW_FIRST_SITE - 1;

    for (unsigned i = 0; i < table; i++)
        before += encoder->names[i];
    return number && number <= encoder->names[table] ? before + number : 0;
}

static void add_string(struct mw_buffer *out, bool as_text, const char *bytes, size_t length)
{
    if (as_text)
        mw_buffer_add(out, bytes, length);
    else
        mw_buffer_add_numbers(out, &(uint64_t){length}, 1);
}

static void add_strings(const struct mw_encoder *encoder, bool as_text)
{
    size_t start = mw_begin_section(encoder->out, as_text ? "TEXT" : "STRS");

    for (uint32_t site = MW_SITE_DROPPED; site < MW_FIRST_SITE; site++)
        add_string(encoder->out, as_text, mw_reserved_names[site], strlen(mw_reserved_names[site]));
    for (unsigned table = 0; table < MW_NAME_TABLES; table++) {
        const struct mw_name *name = MW_ACQUIRE(name_tables[table]->first);

        for (; name && name->number <= encoder->names[table]; name = MW_ACQUIRE(name->next))
            add_string(encoder->out, as_text, name->bytes, name->length);
    }
    mw_end_section(encoder->out, start);
}

static void add_frame(const struct mw_encoder *encoder, struct mw_stack_frame frame)
{
    uint64_t record[] = {NOTE_FRAME, 0, 0, string_of(encoder, MW_LABELS, frame.label)};

    if (frame.site < MW_FIRST_SITE) {
        record[3] = frame.site;
    } else if (frame.site >= MW_CORE_METHOD) {
        if (frame.site != MW_NOTE)
            record[0] = frame.site == MW_CORE_METHOD ? CORE_FRAME : EXTENSION_FRAME;
    } else {
        const struct mw_site_key *key = &mw_site(frame.site)->key;
        uint64_t position = (uint64_t)key->position;

        record[0] = key->address ? NATIVE_FRAME : RUBY_FRAME;
        record[1] = key->file ? string_of(encoder, MW_FILES, key->file->number) : 0;
        record[2] = key->address ? position : (position << 1) ^ -(position >> 63);
        if (key->address && key->file)
            record[3] = string_of(encoder, MW_LABELS, key->file->build_id);
    }
    mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
}

static void add_frames(const struct mw_encoder *encoder)
{
    size_t start = mw_begin_section(encoder->out, "FRMS");

    for (uint32_t number = 1; number <= encoder->frames; number++)
        add_frame(encoder, mw_stack_frame(number));
    for (uint32_t site = MW_SITE_DROPPED; site < encoder->sites_end; site++) {
        if (encoder->sites[site].frame)
            add_frame(encoder, (struct mw_stack_frame){site, 0});
    }
    mw_end_section(encoder->out, start);
}

static void add_nodes(const struct mw_encoder *encoder)
{
    size_t start = mw_begin_section(encoder->out, "NODE");

    for (uint32_t number = 1; number <= encoder->nodes; number++) {
        struct mw_stack_node node = mw_stack_node(number);
        mw_buffer_add_numbers(encoder->out, (uint64_t[]){node.caller, node.frame}, 2);
    }
    mw_end_section(encoder->out, start);
}

static void add_site(const struct mw_encoder *encoder, uint32_t number,
                     const struct mw_tally *tally)
{
    struct mw_detail detail = mw_detail_of(number);
    uint64_t record[] = {
        encoder->sites[detail.place].frame,
        detail.ruby,
        detail.native,
        string_of(encoder, MW_TAGS, detail.tag),
        string_of(encoder, MW_LABELS, detail.thread),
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
    size_t start = mw_begin_section(encoder->out, "SITE");
    uint32_t records = 0;
    uint32_t frames = encoder->frames;

    for (uint32_t first = MW_SITE_DROPPED; first < encoder->sites_end; first += SITES_AT_ONCE) {
        struct mw_tally tallies[SITES_AT_ONCE];
        uint32_t count = MW_MIN(encoder->sites_end - first, SITES_AT_ONCE);

        mw_tally_apart(first, count, tallies);
        for (uint32_t i = 0; i < count; i++) {
            /* The places' frames follow the stacks' frames. A place precedes its details. */
            if (!mw_site(first + i)->is_detail)
                encoder->sites[first + i].frame = ++frames;
            if (tallies[i].ever_allocated) {
                add_site(encoder, first + i, &tallies[i]);
                encoder->sites[first + i].record = ++records;
            }
        }
    }
    mw_end_section(encoder->out, start);
}

static void add_ages(const struct mw_encoder *encoder, const struct mw_buffer *cohorts)
{
    size_t start = mw_begin_section(encoder->out, "AGES");

    for (size_t i = 0; i < cohorts->length / sizeof(struct mw_cohort); i++) {
        const struct mw_cohort *cohort = (const struct mw_cohort *)cohorts->bytes + i;
        uint64_t record[] = {encoder->sites[cohort->site].record, cohort->age, cohort->bytes,
                             mw_whole_blocks(cohort->weight)};

        if (record[0])
            mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
    }
    mw_end_section(encoder->out, start);
}

static void add_sections(struct mw_encoder *encoder, const struct mw_buffer *cohorts,
                         const char *occasion)
{
    static const char magic[] = "mwrap snapshot 1\n";

    encoder->nodes = mw_node_count();
    encoder->frames = mw_frame_count();
    for (unsigned table = 0; table < MW_NAME_TABLES; table++)
        encoder->names[table] = MW_ACQUIRE(name_tables[table]->count);
    mw_buffer_add(encoder->out, magic, sizeof(magic) - 1);

    size_t start = mw_begin_section(encoder->out, "PROC");
    mw_facts_add(encoder->out, occasion, encoder->losses ? getppid() : getpid());
    mw_end_section(encoder->out, start);
    add_strings(encoder, false);
    add_strings(encoder, true);
    add_sites(encoder);
    add_frames(encoder);
    add_nodes(encoder);
    add_ages(encoder, cohorts);
    if (encoder->losses)
        mw_add_losses(encoder, encoder->losses);
    else
        mw_add_breakdown(encoder);
    mw_end_section(encoder->out, mw_begin_section(encoder->out, "END."));
}

static void encode(struct mw_encoder *encoder, const char *occasion)
{
    struct mw_breakdown *breakdown = encoder->losses ? NULL : &encoder->breakdown;
    struct mw_buffer cohorts = {0};
    struct mw_buffer numbering = {0};

    if (breakdown)
        mw_breakdown_take(breakdown, encoder->objects != NULL);
    mw_census_take(&cohorts, mw_vm_generation(), breakdown);
    encoder->sites_end = mw_sites_end();
    encoder->sites =
        (void *)mw_buffer_reserve(&numbering, encoder->sites_end * sizeof(*encoder->sites));
    encoder->out->failed = cohorts.failed || !encoder->sites;
    if (!encoder->out->failed)
        add_sections(encoder, &cohorts, occasion);
    mw_breakdown_release(&encoder->breakdown);
    mw_buffer_release(&numbering);
    mw_buffer_release(&cohorts);
}

void mw_snapshot_encode(struct mw_buffer *buffer, const char *occasion,
                        const struct mw_losses *losses)
{
    bool was_asked_for = !losses && strcmp(occasion, "periodic") != 0;
    struct mw_objects *objects = was_asked_for ? mw_objects_take_pending() : NULL;

    encode(&(struct mw_encoder){.out = buffer, .losses = losses, .objects = objects}, occasion);
    mw_objects_release(objects);
}

void mw_snapshot_encode_measured(struct mw_buffer *buffer, const char *occasion,
                                 const struct mw_objects *objects)
{
    encode(&(struct mw_encoder){.out = buffer, .objects = objects}, occasion);
}
