/* What the writers of a snapshot's sections share. */
#pragma once

#include "ledger/sites.h"
#include "ledger/spikes.h"
#include "snapshot/snapshot.h"
#include "snapshot/survey.h"

/* The strings are the reserved sites' names, then all files, labels and tags. */
enum mw_name_table { MW_FILE_NAMES, MW_LABEL_NAMES, MW_TAG_NAMES, MW_NAME_TABLES };

struct mw_site_entry {
    uint32_t record; /* its number in SITE or in OBJS */
    uint32_t frame;  /* its number in FRMS, for a place */
    uint64_t peak_bytes;
};

/*
 * Other threads add to the tables during encoding. Each table refers only to those listed after it
 * here, so reading their sizes in this order gives a consistent cut.
 */
struct mw_encoder {
    struct mw_buffer *out;
    struct mw_run_list runs;
    struct mw_survey survey; /* with the end of the sites */
    uint32_t nodes;
    uint32_t frames;
    uint32_t names[MW_NAME_TABLES];
    struct mw_site_entry *sites;
    const struct mw_losses *losses;
    const struct mw_heap_usage *heap;
};

/* Returns where the payload starts, which mw_section_end takes. */
size_t mw_section_begin(struct mw_buffer *out, const char *name);
void mw_section_end(struct mw_buffer *out, size_t start);

/* A name's number among the snapshot's strings, or 0. */
uint64_t mw_string_of(const struct mw_encoder *encoder, enum mw_name_table table, uint32_t number);

/* A place is given as a detail with no stack. */
struct mw_detail mw_detail_of(uint32_t site);
