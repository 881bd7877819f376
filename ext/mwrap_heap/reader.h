/* Takes a dump in pieces of any size. Start it zeroed. Each returns NULL, or what is wrong. */
#ifndef MH_READER_H
#define MH_READER_H

#include "builder.h"

enum { MH_MAX_LINE = 1 << 30 };

struct mh_reader {
    struct mh_builder builder;
    uint64_t line;  /* the number of whole lines so far */
    uint64_t marks; /* MWRAP lines: mwrap writes one first and one last */
    bool ends_in_a_line;
    char *partial;
    size_t partial_length;
    size_t partial_room;
};

/* The problem is that of line `line + 1`. */
const char *mh_reader_feed(struct mh_reader *reader, const char *bytes, size_t length);

/* The problem is that of the whole dump. A last line that is cut short is left out. */
const char *mh_reader_finish(struct mh_reader *reader);
void mh_reader_free(struct mh_reader *reader);

#endif
