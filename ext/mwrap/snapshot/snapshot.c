#include "snapshot/snapshot.h"

#include <endian.h>
#include <string.h>
#include <unistd.h>

#include "base/mappings.h"
#include "ledger/sampling.h"
#include "ledger/sites.h"
#include "ledger/stacks.h"
#include "ledger/tally.h"
#include "ledger/verify.h"
#include "snapshot/ages.h"
#include "snapshot/checksum.h"
#include "snapshot/facts.h"
#include "snapshot/location.h"
#include "vm/gc.h"
#include "vm/vm.h"

/* The strings are the reserved sites' names, then all files, labels and tags. */
enum { FILES, LABELS, TAGS, NAME_TABLES };

/*
 * Other threads add to the tables during encoding. Each table refers only to those listed after it
 * here, so reading their sizes in this order gives a consistent cut.
 */
struct encoder {
    struct mw_buffer *out;
    uint32_t sites_end;
    uint32_t nodes;
    uint32_t frames;
    uint32_t names[NAME_TABLES];
    struct numbering {
        uint32_t record; /* its number in SITE */
        uint32_t frame;  /* its number in FRMS, for a place */
        uint64_t mapped;
        uint64_t resident;
    } * sites;
    const struct mw_losses *losses;
    const struct mw_heap_usage *heap;
    struct mw_breakdown breakdown;
};

static size_t begin_section(struct mw_buffer *out, const char *name)
{
    mw_buffer_add(out, name, 4);
    mw_buffer_add(out, &(uint64_t){0}, sizeof(uint64_t));
    return out->length;
}

static void end_section(struct mw_buffer *out, size_t start)
{
    uint64_t length = htobe64(out->length - start);

    if (!out->failed)
        memcpy(out->bytes + start - sizeof(length), &length, sizeof(length));
}

static struct mw_detail detail_of(uint32_t number)
{
    const struct mw_site *site = mw_site(number);

    return site->is_detail ? site->detail : (struct mw_detail){number};
}

enum frame_kind { RUBY_FRAME = 1, CORE_FRAME, EXTENSION_FRAME, NATIVE_FRAME, NOTE_FRAME };
enum { SITES_AT_ONCE = 256 };

static struct mw_names *const name_tables[NAME_TABLES] = {&mw_files, &mw_labels, &mw_tags};

static uint64_t string_of(const struct encoder *encoder, unsigned table, uint32_t number)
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

static void add_strings(const struct encoder *encoder, bool as_text)
{
    size_t start = begin_section(encoder->out, as_text ? "TEXT" : "STRS");

    for (uint32_t site = MW_SITE_DROPPED; site < MW_FIRST_SITE; site++)
        add_string(encoder->out, as_text, mw_reserved_names[site], strlen(mw_reserved_names[site]));
    for (unsigned table = 0; table < NAME_TABLES; table++) {
        const struct mw_name *name = MW_ACQUIRE(name_tables[table]->first);

        for (; name && name->number <= encoder->names[table]; name = MW_ACQUIRE(name->next))
            add_string(encoder->out, as_text, name->bytes, name->length);
    }
    end_section(encoder->out, start);
}

static void add_frame(const struct encoder *encoder, struct mw_stack_frame frame)
{
    uint64_t record[] = {NOTE_FRAME, 0, 0, string_of(encoder, LABELS, frame.label)};

    if (frame.site < MW_FIRST_SITE) {
        record[3] = frame.site;
    } else if (frame.site >= MW_CORE_METHOD) {
        if (frame.site != MW_NOTE)
            record[0] = frame.site == MW_CORE_METHOD ? CORE_FRAME : EXTENSION_FRAME;
    } else {
        const struct mw_site_key *key = &mw_site(frame.site)->key;
        uint64_t position = (uint64_t)key->position;

        record[0] = key->address ? NATIVE_FRAME : RUBY_FRAME;
        record[1] = key->file ? string_of(encoder, FILES, key->file->number) : 0;
        record[2] = key->address ? position : (position << 1) ^ -(position >> 63);
        if (key->address && key->file)
            record[3] = string_of(encoder, LABELS, key->file->build_id);
    }
    mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
}

static void add_frames(const struct encoder *encoder)
{
    size_t start = begin_section(encoder->out, "FRMS");

    for (uint32_t number = 1; number <= encoder->frames; number++)
        add_frame(encoder, mw_stack_frame(number));
    for (uint32_t site = MW_SITE_DROPPED; site < encoder->sites_end; site++) {
        if (encoder->sites[site].frame)
            add_frame(encoder, (struct mw_stack_frame){site, 0});
    }
    end_section(encoder->out, start);
}

static void add_nodes(const struct encoder *encoder)
{
    size_t start = begin_section(encoder->out, "NODE");

    for (uint32_t number = 1; number <= encoder->nodes; number++) {
        struct mw_stack_node node = mw_stack_node(number);
        mw_buffer_add_numbers(encoder->out, (uint64_t[]){node.caller, node.frame}, 2);
    }
    end_section(encoder->out, start);
}

static void add_site(const struct encoder *encoder, uint32_t number, const struct mw_tally *tally)
{
    struct mw_detail detail = detail_of(number);
    uint64_t record[] = {
        encoder->sites[detail.place].frame,
        detail.ruby,
        detail.native,
        string_of(encoder, TAGS, detail.tag),
        string_of(encoder, LABELS, detail.thread),
        tally->total,
        tally->allocations,
        tally->frees,
        tally->peak_bytes,
        tally->temporary,
    };

    mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
}

static void add_sites(const struct encoder *encoder)
{
    size_t start = begin_section(encoder->out, "SITE");
    uint32_t records = 0;
    uint32_t frames = encoder->frames;

    for (uint32_t first = MW_SITE_DROPPED; first < encoder->sites_end; first += SITES_AT_ONCE) {
        struct mw_tally tallies[SITES_AT_ONCE];
        uint32_t count = MW_MIN(encoder->sites_end - first, SITES_AT_ONCE);

        mw_tally_each_site(first, count, tallies);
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
    end_section(encoder->out, start);
}

static void add_ages(const struct encoder *encoder, const struct mw_buffer *groups)
{
    size_t start = begin_section(encoder->out, "AGES");

    for (size_t i = 0; i < groups->length / sizeof(struct mw_age_group); i++) {
        const struct mw_age_group *group = (const struct mw_age_group *)groups->bytes + i;
        uint64_t record[] = {encoder->sites[group->site].record, group->age, group->bytes,
                             mw_whole_blocks(group->weight)};

        if (record[0])
            mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
    }
    end_section(encoder->out, start);
}

static void add_usage(struct mw_buffer *out, const struct mw_usage *usage)
{
    mw_add_number(out, "pss", usage->proportional);
    mw_add_number(out, "shared", usage->shared);
    mw_add_number(out, "lazily_freed", usage->lazily_freed);
    mw_add_number(out, "huge", usage->huge);
    mw_add_number(out, "swapped", usage->swapped);
}

static void add_parts(struct mw_buffer *out, const struct mw_breakdown *breakdown,
                      const struct mw_heap_usage *heap)
{
    const uint64_t *by_use = breakdown->by_use;
    const struct {
        const char *key;
        uint64_t value;
    } figures[] = {
        {"rss", breakdown->total.resident}, {"malloc", by_use[MW_USE_ALLOCATOR]},
        {"live", breakdown->live},          {"quiet", breakdown->quiet},
        {"rounding", breakdown->rounding},  {"heap_pages", by_use[MW_USE_HEAP_PAGES]},
        {"jit", by_use[MW_USE_CODE]},       {"stacks", by_use[MW_USE_STACKS]},
        {"mapped", by_use[MW_USE_MAPPED]},  {"files", by_use[MW_USE_FILE] + by_use[MW_USE_KERNEL]},
        {"mwrap", by_use[MW_USE_LEDGER]},   {"mappings_dropped", !mw_mappings_are_complete()},
    };

    if (breakdown->error) {
        mw_add_number(out, "errno", (uint64_t)breakdown->error);
        return;
    }
    mw_add_text(out, "allocator", mw_allocator_name(breakdown->allocator));
    for (size_t i = 0; i < MW_COUNT(figures); i++)
        mw_add_number(out, figures[i].key, figures[i].value);
    if (breakdown->is_measured)
        add_usage(out, &breakdown->total);
    if (heap)
        mw_add_number(out, "used_slots", heap->used_slot_bytes);
}

static void add_files(struct mw_buffer *out, const struct mw_breakdown *breakdown)
{
    const struct mw_file_mapping *files = (const void *)breakdown->files.bytes;

    for (size_t i = 0; i < breakdown->files.length / sizeof(*files); i++) {
        if (files[i].resident)
            mw_add_number(out, breakdown->paths.bytes + files[i].path, files[i].resident);
    }
}

static void add_code(struct mw_buffer *out, const struct mw_heap_usage *heap)
{
    const struct mw_code_file *files = (const void *)heap->files.bytes;

    for (size_t i = 0; i < heap->files.length / sizeof(*files); i++) {
        if (files[i].count) {
            mw_add_number(out, heap->paths.bytes + files[i].path, files[i].count);
            mw_add_digits(out, files[i].bytes);
        }
    }
}

static void add_losses(const struct encoder *encoder, const struct mw_losses *losses)
{
    size_t start = begin_section(encoder->out, "SCAN");
    uint64_t records = 0;

    mw_buffer_add_numbers(encoder->out, &(uint64_t){losses->unsettled_threads}, 1);
    end_section(encoder->out, start);
    start = begin_section(encoder->out, "LOST");
    for (uint32_t site = MW_SITE_DROPPED; site < encoder->sites_end; site++) {
        struct mw_loss *loss = &losses->by_site[site];
        uint64_t record[] = {encoder->sites[site].record, loss->direct_bytes, loss->direct_blocks,
                             loss->indirect_bytes, loss->indirect_blocks};

        if (record[0] && (loss->direct_blocks || loss->indirect_blocks)) {
            mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
            loss->record = ++records;
        }
    }
    end_section(encoder->out, start);
}

/*
 * A site that has only mapped memory has no SITE record, so each MAPS record names its own frame
 * and stack.
 */
static void add_mappings(const struct encoder *encoder)
{
    const struct mw_site_mapping *mappings = (const void *)encoder->breakdown.sites.bytes;
    size_t start = begin_section(encoder->out, "MAPS");

    for (size_t i = 0; i < encoder->breakdown.sites.length / sizeof(*mappings); i++) {
        encoder->sites[mappings[i].site].mapped += mappings[i].size;
        encoder->sites[mappings[i].site].resident += mappings[i].resident;
    }
    for (uint32_t number = MW_SITE_NONE; number < encoder->sites_end; number++) {
        if (!encoder->sites[number].resident)
            continue;

        struct mw_detail detail = number ? detail_of(number) : (struct mw_detail){0};
        uint64_t record[] = {encoder->sites[detail.place].frame, detail.ruby,
                             encoder->sites[number].mapped, encoder->sites[number].resident};

        mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
    }
    end_section(encoder->out, start);
}

static void add_rss_sections(const struct encoder *encoder)
{
    size_t start = begin_section(encoder->out, "PART");

    add_parts(encoder->out, &encoder->breakdown, encoder->heap);
    end_section(encoder->out, start);
    add_mappings(encoder);
    start = begin_section(encoder->out, "FILE");
    add_files(encoder->out, &encoder->breakdown);
    end_section(encoder->out, start);
    if (encoder->heap) {
        start = begin_section(encoder->out, "CODE");
        add_code(encoder->out, encoder->heap);
        end_section(encoder->out, start);
    }
}

static void add_sections(struct encoder *encoder, const struct mw_buffer *groups,
                         const char *occasion)
{
    encoder->nodes = mw_node_count();
    encoder->frames = mw_frame_count();
    for (unsigned table = 0; table < NAME_TABLES; table++)
        encoder->names[table] = MW_ACQUIRE(name_tables[table]->count);
    mw_buffer_add(encoder->out, MW_SNAPSHOT_MAGIC, strlen(MW_SNAPSHOT_MAGIC));

    size_t facts = begin_section(encoder->out, "PROC");
    mw_facts_add(encoder->out, occasion, encoder->losses ? getppid() : getpid());
    mw_add_text(encoder->out, "checksum", "crc32");
    end_section(encoder->out, facts);

    size_t facts_length = encoder->out->length - facts;
    size_t sums = begin_section(encoder->out, "SUMS");
    mw_buffer_add(encoder->out, (char[MW_SUMS_SIZE]){0}, MW_SUMS_SIZE);
    end_section(encoder->out, sums);
    add_strings(encoder, false);
    add_strings(encoder, true);
    add_sites(encoder);
    add_frames(encoder);
    add_nodes(encoder);
    add_ages(encoder, groups);
    if (encoder->losses)
        add_losses(encoder, encoder->losses);
    else
        add_rss_sections(encoder);
    end_section(encoder->out, begin_section(encoder->out, "END."));
    if (!encoder->out->failed) {
        char *bytes = encoder->out->bytes;
        mw_sums_fill(bytes + sums, bytes + encoder->out->length, bytes + facts, facts_length);
    }
}

static void encode(struct encoder *encoder, const char *occasion)
{
    struct mw_breakdown *breakdown = encoder->losses ? NULL : &encoder->breakdown;
    struct mw_buffer groups = {0};
    struct mw_buffer numbering = {0};

    mw_ledger_verify();
    if (breakdown)
        mw_breakdown_take(breakdown, encoder->heap != NULL);
    mw_sum_by_age(&groups, mw_gc_count(), breakdown);
    encoder->sites_end = mw_sites_end();
    encoder->sites =
        (void *)mw_buffer_reserve(&numbering, encoder->sites_end * sizeof(*encoder->sites));
    encoder->out->failed = groups.failed || !encoder->sites;
    if (!encoder->out->failed)
        add_sections(encoder, &groups, occasion);
    mw_breakdown_release(&encoder->breakdown);
    mw_buffer_release(&numbering);
    mw_buffer_release(&groups);
}

void mw_snapshot_encode(struct mw_buffer *buffer, const char *occasion,
                        const struct mw_losses *losses)
{
    bool was_asked_for = !losses && strcmp(occasion, "periodic") != 0;
    struct mw_heap_usage *heap = was_asked_for ? mw_heap_usage_take_pending() : NULL;

    encode(&(struct encoder){.out = buffer, .losses = losses, .heap = heap}, occasion);
    mw_heap_usage_release(heap);
}

void mw_snapshot_encode_measured(struct mw_buffer *buffer, const char *occasion,
                                 const struct mw_heap_usage *heap)
{
    encode(&(struct encoder){.out = buffer, .heap = heap}, occasion);
}
