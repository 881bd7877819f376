/* The sections of a snapshot that say what a scan found, or where the RSS is. */
#include "output/encoder.h"
#include "output/residency.h"

void mw_add_losses(const struct mw_encoder *encoder, const struct mw_losses *losses)
{
    size_t start = mw_begin_section(encoder->out, "SCAN");
    uint64_t records = 0;

    mw_buffer_add_numbers(encoder->out, &(uint64_t){losses->unsettled_threads}, 1);
    mw_end_section(encoder->out, start);
    start = mw_begin_section(encoder->out, "LOST");
    for (uint32_t site = MW_SITE_DROPPED; site < encoder->sites_end; site++) {
        struct mw_loss *loss = &losses->by_site[site];
        uint64_t record[] = {encoder->sites[site].record, loss->direct_bytes, loss->direct_blocks,
                             loss->indirect_bytes, loss->indirect_blocks};

        if (record[0] && (loss->direct_blocks || loss->indirect_blocks)) {
            mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
            loss->record = ++records;
        }
    }
    mw_end_section(encoder->out, start);
}

/* A site that has only mapped memory has no SITE record, so these name their own place. */
static void add_mappings(const struct mw_encoder *encoder)
{
    const struct mw_site_mapping *mappings = (const void *)encoder->breakdown.sites.bytes;
    size_t start = mw_begin_section(encoder->out, "MAPS");

    for (size_t i = 0; i < encoder->breakdown.sites.length / sizeof(*mappings); i++) {
        encoder->sites[mappings[i].site].mapped += mappings[i].size;
        encoder->sites[mappings[i].site].resident += mappings[i].resident;
    }
    for (uint32_t number = MW_SITE_NONE; number < encoder->sites_end; number++) {
        if (!encoder->sites[number].resident)
            continue;

        struct mw_detail detail = number ? mw_detail_of(number) : (struct mw_detail){0};
        uint64_t record[] = {encoder->sites[detail.place].frame, detail.ruby,
                             encoder->sites[number].mapped, encoder->sites[number].resident};

        mw_buffer_add_numbers(encoder->out, record, MW_COUNT(record));
    }
    mw_end_section(encoder->out, start);
}

void mw_add_breakdown(const struct mw_encoder *encoder)
{
    size_t start = mw_begin_section(encoder->out, "PART");

    mw_residency_add_parts(encoder->out, &encoder->breakdown, encoder->objects);
    mw_end_section(encoder->out, start);
    add_mappings(encoder);
    start = mw_begin_section(encoder->out, "FILE");
    mw_residency_add_files(encoder->out, &encoder->breakdown);
    mw_end_section(encoder->out, start);
    if (encoder->objects) {
        start = mw_begin_section(encoder->out, "CODE");
        mw_residency_add_code(encoder->out, encoder->objects);
        mw_end_section(encoder->out, start);
    }
}
