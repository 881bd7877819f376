/* Parses a line of ObjectSpace.dump_all. It is almost JSON: paths and names are not escaped. */
#pragma once

#include "../base/tables.h"

/* The texts point into the line. Escapes in them are not decoded. */
struct mh_record {
    uint64_t address;
    uint64_t klass;
    uint64_t object; /* the address that a NAME line gives a name to */
    uint64_t bytes;
    uint64_t line;
    uint64_t generation; /* plus one, or 0 for none */
    struct mh_text type;
    struct mh_text subtype; /* an IMEMO's or a DATA's type, or a ROOT's kind */
    struct mh_text name;
    struct mh_text real_class_name;
    struct mh_text file;
    struct mh_text value;
    struct mh_text references; /* between the brackets */
};

/* Returns false if the line is malformed. */
bool mh_record_parse(struct mh_record *record, const char *line, const char *end);

/* Consumes one address of `references`. Returns 1, or 0 at the end, or -1 if it is malformed. */
int mh_next_reference(struct mh_text *references, uint64_t *address);
