/* Reads a dump in pieces of any size. Zero it first. Functions return NULL or an error message. */
#pragma once

#include "builder.h"

enum { MH_MAX_LINE = 1 << 30 };

struct mh_reader {
    struct mh_builder builder;
    uint64_t line;    /* the number of whole lines so far */
    uint64_t markers; /* MWRAP lines: mwrap writes one first and one last */
    bool ends_mid_line;
    char *partial;
    size_t partial_length;
    size_t partial_capacity;
};

/* An error is about line number `line + 1`. */
const char *mh_reader_feed(struct mh_reader *reader, const char *bytes, size_t length);

/* An error is about the whole dump. A truncated last line is ignored, and sets `ends_mid_line`. */
const char *mh_reader_finish(struct mh_reader *reader);
void mh_reader_free(struct mh_reader *reader);
