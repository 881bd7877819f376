/* What the parts of the snapshot's encoder share. */
#ifndef MW_OUTPUT_ENCODER_H
#define MW_OUTPUT_ENCODER_H

#include <endian.h>
#include <string.h>

#include "ledger/sites.h"
#include "output/snapshot.h"
#include "space/breakdown.h"

/* The strings are the reserved sites' names, then all files, labels and tags. */
enum { MW_FILES, MW_LABELS, MW_TAGS, MW_NAME_TABLES };

/* The tables only grow, and each refers only to those after it here, so they are cut in order. */
struct mw_encoder {
    struct mw_buffer *out;
    uint32_t sites_end;
    uint32_t nodes;
    uint32_t frames;
    uint32_t names[MW_NAME_TABLES];
    struct mw_numbering {
        uint32_t record; /* in SITE */
        uint32_t frame;  /* in FRMS, for a place */
        uint64_t mapped;
        uint64_t resident;
    } * sites;
    const struct mw_losses *losses;
    const struct mw_objects *objects;
    struct mw_breakdown breakdown;
};

static inline size_t mw_begin_section(struct mw_buffer *out, const char *name)
{
    mw_buffer_add(out, name, 4);
    mw_buffer_add(out, &(uint64_t){0}, sizeof(uint64_t));
    return out->length;
}

static inline void mw_end_section(struct mw_buffer *out, size_t start)
{
    uint64_t length = htobe64(out->length - start);

    if (!out->failed)
        memcpy(out->bytes + start - sizeof(length), &length, sizeof(length));
}

static inline struct mw_detail mw_detail_of(uint32_t number)
{
    const struct mw_site *site = mw_site(number);

    return site->is_detail ? site->detail : (struct mw_detail){number};
}

/* A snapshot ends with one of these. */
void mw_add_losses(const struct mw_encoder *encoder, const struct mw_losses *losses);
void mw_add_breakdown(const struct mw_encoder *encoder);

#endif
