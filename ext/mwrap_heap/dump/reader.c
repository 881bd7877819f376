#include "reader.h"

#include <stdlib.h>
#include <string.h>

static const char *take_line(struct mh_reader *reader, const char *line, const char *end)
{
    struct mh_record record;

    while (line < end && (*line == ' ' || *line == '\t' || *line == '\r'))
        line++;
    if (line == end)
        return NULL;
    if (!mh_record_parse(&record, line, end))
        return mh_malformed;
    reader->markers += mh_text_is(record.type, "MWRAP");
    return mh_builder_add(&reader->builder, &record);
}

static const char *keep_partial(struct mh_reader *reader, const char *bytes, size_t length)
{
    if (reader->partial_length + length > MH_MAX_LINE)
        return "is over the limit of 1 GiB";
    if (!mh_grow(&reader->partial, &reader->partial_capacity, reader->partial_length + length + 1,
                 1))
        return mh_no_memory;
    memcpy(reader->partial + reader->partial_length, bytes, length);
    reader->partial_length += length;

    /* Fail early: a file that is not a dump may have no newline, and would be buffered whole. */
    bool may_be_a_line = !reader->partial_length || strchr("{ \t\r", reader->partial[0]);
    return may_be_a_line && (reader->line || reader->partial[0] || !reader->partial_length)
               ? NULL
               : mh_malformed;
}

static const char *take_partial(struct mh_reader *reader)
{
    size_t length = reader->partial_length;

    reader->partial_length = 0;
    return take_line(reader, reader->partial, reader->partial + length);
}

const char *mh_reader_feed(struct mh_reader *reader, const char *bytes, size_t length)
{
    const char *end = bytes + length;

    for (const char *newline; (newline = memchr(bytes, '\n', (size_t)(end - bytes)));) {
        const char *problem = reader->partial_length
                                  ? keep_partial(reader, bytes, (size_t)(newline - bytes))
                                  : take_line(reader, bytes, newline);

        if (!problem && reader->partial_length)
            problem = take_partial(reader);
        if (problem)
            return problem;
        reader->line++;
        bytes = newline + 1;
    }
    return keep_partial(reader, bytes, (size_t)(end - bytes));
}

const char *mh_reader_finish(struct mh_reader *reader)
{
    const char *problem = reader->partial_length ? take_partial(reader) : NULL;

    free(reader->partial);
    reader->partial = NULL;
    reader->ends_mid_line = problem == mh_malformed;
    return problem == mh_no_memory ? problem : mh_builder_finish(&reader->builder);
}

void mh_reader_free(struct mh_reader *reader)
{
    free(reader->partial);
    mh_builder_free(&reader->builder);
    *reader = (struct mh_reader){0};
}
