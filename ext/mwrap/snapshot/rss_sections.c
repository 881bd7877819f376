#include "snapshot/rss_sections.h"

#include "base/mappings.h"
#include "base/settings.h"
#include "snapshot/facts.h"
#include "space/cgroup.h"

static void add_usage(struct mw_buffer *out, const struct mw_usage *usage)
{
    mw_add_number(out, "pss", usage->proportional);
    mw_add_number(out, "shared", usage->shared);
    mw_add_number(out, "lazily_freed", usage->lazily_freed);
    mw_add_number(out, "huge", usage->huge);
    mw_add_number(out, "swapped", usage->swapped);
}

static void add_sharing(struct mw_buffer *out, const struct mw_sharing *sharing)
{
    static const char *const parts[] = {
        [MW_USE_ALLOCATOR] = "malloc",    [MW_USE_HEAP_PAGES] = "heap_pages",
        [MW_USE_STACKS] = "stacks",       [MW_USE_CODE] = "jit",
        [MW_USE_MAPPED] = "mapped",       [MW_USE_FILE] = "files",
        [MW_USE_LEDGER] = "mwrap",        [MW_USE_KERNEL] = "files",
        [MW_USE_UNKNOWN] = "unexplained",
    };
    size_t start = mw_section_begin(out, "SHAR");

    for (size_t use = 0; use < MW_COUNT(parts); use++) {
        mw_add_number(out, parts[use], sharing->by_use[use].unshared);
        mw_add_digits(out, sharing->by_use[use].copied);
        mw_add_digits(out, sharing->by_use[use].swapped);
    }
    mw_section_end(out, start);
}

static void add_copied_data(const struct mw_encoder *encoder)
{
    size_t start = mw_section_begin(encoder->out, "COPY");

    for (uint32_t site = MW_FIRST_SITE; site < encoder->survey.sites_end; site++) {
        uint64_t record[] = {mw_kind_of(site) >= MW_OBJECTS, encoder->sites[site].record,
                             encoder->survey.holdings[site].copied_bytes};

        if (record[1] && record[2])
            mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
    }
    mw_section_end(encoder->out, start);
}

static void add_container(struct mw_buffer *out)
{
    struct mw_cgroup cgroup;

    mw_cgroup_find(&cgroup);

    struct mw_cgroup_use use = mw_cgroup_use(&cgroup);

    if (!use.total)
        return;
    mw_add_number(out, "container.used", use.total);
    mw_add_number(out, "container.limit", cgroup.limit);
    mw_add_number(out, "container.room", cgroup.limit ? mw_cgroup_room(&cgroup, UINT64_MAX) : 0);
    mw_add_number(out, "container.anonymous", use.anonymous);
    mw_add_number(out, "container.cache", use.cache);
    mw_add_number(out, "container.swapped", use.swapped);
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
    if (breakdown->is_measured) {
        add_usage(out, &breakdown->total);
        add_container(out);
    }
    if (breakdown->sharing.has_parent)
        mw_add_number(out, "parent", (uint64_t)mw_settings.forked_from);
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

static void add_absent_blocks(const struct mw_encoder *encoder)
{
    size_t start = mw_section_begin(encoder->out, "COLD");

    for (uint32_t site = MW_SITE_DROPPED; site < encoder->survey.sites_end; site++) {
        uint64_t record[] = {encoder->sites[site].record,
                             encoder->survey.holdings[site].absent_bytes};

        if (record[0] && record[1])
            mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
    }
    mw_section_end(encoder->out, start);
}

/* MMAP has a record for each of MAPS, with the fields that were added since that was defined. */
static void add_mappings(const struct mw_encoder *encoder, bool as_additions)
{
    size_t start = mw_section_begin(encoder->out, as_additions ? "MMAP" : "MAPS");

    for (uint32_t site = MW_SITE_NONE; site < encoder->survey.sites_end; site++) {
        struct mw_detail detail =
            site ? mw_detail_of(site) : (struct mw_detail){.kind = MW_MAPPINGS};
        struct mw_holding held = encoder->survey.holdings[site];
        uint64_t peak = encoder->sites[site].peak_bytes;

        if (detail.kind != MW_MAPPINGS || (!held.bytes && !peak))
            continue;

        uint64_t record[] = {encoder->sites[detail.place].frame, detail.ruby,
                             held.bytes + held.absent_bytes, held.bytes};
        uint64_t additions[] = {detail.native, mw_string_of(encoder, MW_TAG_NAMES, detail.tag),
                                mw_string_of(encoder, MW_LABEL_NAMES, detail.thread), peak};

        mw_buffer_add_numbers(encoder->out, as_additions ? additions : record, MW_COUNT(record));
    }
    mw_section_end(encoder->out, start);
}

void mw_add_rss_sections(const struct mw_encoder *encoder)
{
    size_t start = mw_section_begin(encoder->out, "PART");

    add_parts(encoder->out, &encoder->survey.breakdown, encoder->heap);
    mw_section_end(encoder->out, start);
    add_mappings(encoder, false);
    add_mappings(encoder, true);
    add_absent_blocks(encoder);
    if (encoder->survey.breakdown.sharing.is_known) {
        add_sharing(encoder->out, &encoder->survey.breakdown.sharing);
        add_copied_data(encoder);
    }
    start = mw_section_begin(encoder->out, "FILE");
    add_files(encoder->out, &encoder->survey.breakdown);
    mw_section_end(encoder->out, start);
    if (mw_has_code(encoder->heap)) {
        start = mw_section_begin(encoder->out, "CODE");
        add_code(encoder->out, encoder->heap);
        mw_section_end(encoder->out, start);
    }
}
