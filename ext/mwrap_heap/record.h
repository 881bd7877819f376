/* One line of ObjectSpace.dump_all. It looks like JSON, but paths and names are not escaped. */
#ifndef MH_RECORD_H
#define MH_RECORD_H

#include "tables.h"

/* Texts point into the line, and are as it has them. */
struct mh_record {
    uint64_t address;
    uint64_t klass;
    uint64_t object; /* what a NAME line names */
    uint64_t bytes;
    uint64_t line;
    uint64_t generation; /* plus one, or 0 for none */
    struct mh_text type;
    struct mh_text subtype; /* of an IMEMO or a DATA, or which ROOT */
    struct mh_text name;
    struct mh_text real_class_name;
    struct mh_text file;
    struct mh_text value;
    struct mh_text references; /* between the brackets */
};

/* False if the line is no such object. */
bool mh_record_parse(struct mh_record *record, const char *line, const char *end);

/* Takes the next address off `references`: 1 for one, 0 at the end, and -1 for anything else. */
int mh_next_reference(struct mh_text *references, uint64_t *address);

#endif
