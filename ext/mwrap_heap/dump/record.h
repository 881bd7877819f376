/*
 * Parses a record of ObjectSpace.dump_all. It is almost a line of JSON: paths and some names are
 * not escaped, so they may hold quotes and newlines.
 */
#pragma once

#include "../base/tables.h"

/* The texts point into the line. Escapes in them are not decoded. */
struct mh_record {
    uint64_t address;
    uint64_t klass;
    uint64_t object; /* the address that one of mwrap's own lines is about */
    uint64_t bytes;
    uint64_t line;
    uint64_t site;
    uint64_t is_new;
    uint64_t is_table;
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

/* Whether the line begins as Ruby begins a record. */
bool mh_record_starts(const char *line, const char *end);

/*
 * Newer Rubies escape a class's name. This undoes that for quotes and backslashes, using `buffer`.
 * A name with a bare quote was not escaped, and is returned as it is.
 */
struct mh_text mh_unescape_name(struct mh_text name, char *buffer, size_t size);

/* Consumes one address of `references`. Returns 1, or 0 at the end, or -1 if it is malformed. */
int mh_next_reference(struct mh_text *references, uint64_t *address);
