#include "reader.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_SPLIT_LINES = 1000,
    /* A file is no dump if this much comes before its first record. */
    MAX_LEADING_LINES = 1000,
    MAX_LEADING_LINE_LENGTH = 1 << 16,
};

static const char *append(struct mh_pending *pending, const char *bytes, size_t length)
{
    if (pending->length + length > MH_MAX_LINE)
        return "is over the limit of 1 GiB";
    if (!mh_grow(&pending->bytes, &pending->capacity, pending->length + length + 1, 1))
        return mh_no_memory;
    memcpy(pending->bytes + pending->length, bytes, length);
    pending->length += length;
    return NULL;
}

static void skip(struct mh_reader *reader, uint64_t first, uint64_t count)
{
    if (!reader->skipped)
        reader->first_skipped = first;
    reader->skipped += count;
}

/* Gives up on the split record. `last` is the number of its last line. */
static void skip_split(struct mh_reader *reader, uint64_t last)
{
    if (reader->split_lines)
        skip(reader, last + 1 - reader->split_lines, reader->split_lines);
    reader->split.length = reader->split_lines = 0;
}

/* Takes a record that ends on the current line, and is `lines` long. */
static const char *take_record(struct mh_reader *reader, const struct mh_record *record,
                               uint64_t lines)
{
    const char *problem = mh_builder_add(&reader->builder, record);

    if (problem == mh_malformed) {
        skip(reader, reader->line + 2 - lines, lines);
        return NULL;
    }
    reader->records++;
    reader->markers += mh_text_is(record->type, "MWRAP");
    return problem;
}

static const char *extend_split(struct mh_reader *reader, const char *line, const char *end)
{
    struct mh_pending *split = &reader->split;
    struct mh_record record;
    const char *problem = reader->split_lines++ ? append(split, "\n", 1) : NULL;

    if (problem || (problem = append(split, line, (size_t)(end - line))))
        return problem;
    if (reader->split_lines > 1 && memchr(line, '}', (size_t)(end - line)) &&
        mh_record_parse(&record, split->bytes, split->bytes + split->length)) {
        problem = take_record(reader, &record, reader->split_lines);
        split->length = reader->split_lines = 0;
    } else if (reader->split_lines == MAX_SPLIT_LINES) {
        skip_split(reader, reader->line + 1);
    }
    return problem;
}

static bool is_blank(const char *line, const char *end)
{
    while (line < end && (*line == ' ' || *line == '\t' || *line == '\r'))
        line++;
    return line == end;
}

static const char *take_line(struct mh_reader *reader, const char *line, const char *end)
{
    struct mh_record record;
    bool is_whole = mh_record_parse(&record, line, end);
    bool is_start = is_whole || mh_record_starts(line, end);

    if (is_start)
        skip_split(reader, reader->line);
    if (is_whole)
        return take_record(reader, &record, 1);
    if (is_start || reader->split_lines)
        return extend_split(reader, line, end);
    if (!is_blank(line, end))
        skip(reader, reader->line + 1, 1);
    return NULL;
}

static const char *take_partial(struct mh_reader *reader)
{
    size_t length = reader->partial.length;

    reader->partial.length = 0;
    return take_line(reader, reader->partial.bytes, reader->partial.bytes + length);
}

/* Says so early: a file that is no dump may have no newline, and would be buffered whole. */
static bool is_no_dump(const struct mh_reader *reader)
{
    return !reader->records &&
           (reader->skipped > MAX_LEADING_LINES ||
            (reader->partial.length > MAX_LEADING_LINE_LENGTH && reader->partial.bytes[0] != '{'));
}

const char *mh_reader_feed(struct mh_reader *reader, const char *bytes, size_t length)
{
    const char *end = bytes + length;

    for (const char *newline; (newline = memchr(bytes, '\n', (size_t)(end - bytes)));) {
        const char *problem = reader->partial.length
                                  ? append(&reader->partial, bytes, (size_t)(newline - bytes))
                                  : take_line(reader, bytes, newline);

        if (!problem && reader->partial.length)
            problem = take_partial(reader);
        if (problem || is_no_dump(reader))
            return problem ? problem : mh_malformed;
        reader->line++;
        bytes = newline + 1;
    }

    const char *problem = append(&reader->partial, bytes, (size_t)(end - bytes));
    return !problem && is_no_dump(reader) ? mh_malformed : problem;
}

uint64_t mh_reader_bad_line(const struct mh_reader *reader)
{
    return reader->skipped && is_no_dump(reader) ? reader->first_skipped : reader->line + 1;
}

static void free_pending(struct mh_reader *reader)
{
    free(reader->partial.bytes);
    free(reader->split.bytes);
    reader->partial = reader->split = (struct mh_pending){0};
}

const char *mh_reader_finish(struct mh_reader *reader)
{
    const char *problem = NULL;

    if (reader->partial.length) {
        bool is_record = reader->split_lines || reader->partial.bytes[0] == '{';
        uint64_t records = reader->records;

        problem = take_partial(reader);
        reader->ends_mid_line = is_record && reader->records == records;
    } else {
        skip_split(reader, reader->line);
    }
    free_pending(reader);
    if (!problem && !reader->records && (reader->skipped || reader->ends_mid_line))
        return mh_malformed;
    return problem ? problem : mh_builder_finish(&reader->builder, reader->markers > 0);
}

void mh_reader_free(struct mh_reader *reader)
{
    free_pending(reader);
    mh_builder_free(&reader->builder);
    *reader = (struct mh_reader){0};
}
