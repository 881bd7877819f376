/* Reads a dump in pieces of any size. Zero it first. Functions return NULL or an error message. */
#pragma once

#include "builder.h"

enum { MH_MAX_LINE = 1 << 30 };

struct mh_pending {
    char *bytes;
    size_t length;
    size_t capacity;
};

struct mh_reader {
    struct mh_builder builder;
    uint64_t line; /* the number of whole lines so far */
    uint64_t records;
    uint64_t markers;       /* MWRAP lines: mwrap writes one first and one last */
    uint64_t skipped;       /* lines that were part of no record */
    uint64_t first_skipped; /* the number of the first of them */
    bool ends_mid_line;
    struct mh_pending partial; /* a line whose end is in a later piece */
    struct mh_pending split;   /* the lines so far of a record that may have newlines in it */
    uint64_t split_lines;
};

/*
 * Skips malformed lines, unless the file begins with so many that it is no dump. An error is about
 * the line that mh_reader_bad_line gives.
 */
const char *mh_reader_feed(struct mh_reader *reader, const char *bytes, size_t length);
uint64_t mh_reader_bad_line(const struct mh_reader *reader);

/* An error is about the whole dump. A truncated last line is ignored, and sets `ends_mid_line`. */
const char *mh_reader_finish(struct mh_reader *reader);
void mh_reader_free(struct mh_reader *reader);
