#include "record.h"

#include <string.h>

/* Each function takes the position of a value, and returns the one after it, or NULL. */
typedef const char *position;

static inline position skip_spaces(position at, position end)
{
    while (at < end && (*at == ' ' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

static inline position find(position at, position end, char wanted)
{
    return memchr(at, wanted, (size_t)(end - at));
}

static inline bool has(position at, position end, const char *word)
{
    return (size_t)(end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

static position read_string(position at, position end, struct mh_text *text)
{
    if (at == end || *at != '"')
        return NULL;
    for (position quote = at; (quote = find(quote + 1, end, '"'));) {
        position slashes = quote;

        while (slashes[-1] == '\\')
            slashes--;
        if ((quote - slashes) % 2 == 0) {
            *text = (struct mh_text){at + 1, (size_t)(quote - at - 1)};
            return quote + 1;
        }
    }
    return NULL;
}

/* Ends at the first quote that is followed by the object's end, or by a comma and `next`. */
static position read_unescaped(position at, position end, const char *next, struct mh_text *text)
{
    if (at == end || *at != '"')
        return NULL;
    for (position quote = at; (quote = find(quote + 1, end, '"'));) {
        position after = skip_spaces(quote + 1, end);
        bool is_last = has(after, end, "}") && skip_spaces(after + 1, end) == end;

        if (is_last || (has(after, end, ",") && has(skip_spaces(after + 1, end), end, next))) {
            *text = (struct mh_text){at + 1, (size_t)(quote - at - 1)};
            return quote + 1;
        }
    }
    return NULL;
}

/* Ruby follows a path with its line. A tool that has sorted the keys has escaped it, too. */
static position read_path(position at, position end, struct mh_text *text)
{
    position after = read_unescaped(at, end, "\"line\":", text);
    struct mh_text escaped;
    position after_escaped = read_string(at, end, &escaped);

    if (after && (after == after_escaped || !has(after_escaped ? after_escaped : end, end, ",\"")))
        return after;
    *text = escaped;
    return after_escaped;
}

static inline position read_address(position at, position end, uint64_t *address)
{
    enum { MOST_DIGITS = 16 };
    uint64_t value = 0;

    if (!has(at, end, "\"0x"))
        return NULL;

    position digits = at + 3;
    for (at = digits; at < end && *at != '"'; at++) {
        unsigned letter = (unsigned)(*at | 0x20) - 'a';

        if ((unsigned)(*at - '0') > 9 && letter > 5)
            return NULL;
        value = value << 4 | ((*at & 0xf) + (*at >> 6) * 9U);
    }
    *address = value;
    return at < end && at > digits && at - digits <= MOST_DIGITS ? at + 1 : NULL;
}

static inline position read_number(position at, position end, uint64_t *number)
{
    enum { MOST_DIGITS = 20 };
    bool is_negative = has(at, end, "-");
    position digits = at + is_negative;
    uint64_t value = 0;

    for (at = digits; at < end && (unsigned)(*at - '0') <= 9; at++)
        value = value * 10 + (unsigned)(*at - '0');
    *number = is_negative ? -value : value;
    return at > digits && at - digits <= MOST_DIGITS ? at : NULL;
}

static position read_between(position at, position end, const char *brackets, struct mh_text *text)
{
    position last = at < end && *at == brackets[0] ? find(at, end, brackets[1]) : NULL;

    if (last)
        *text = (struct mh_text){at + 1, (size_t)(last - at - 1)};
    return last ? last + 1 : NULL;
}

static position skip_value(position at, position end)
{
    struct mh_text unused;
    position start = at;

    for (size_t depth = 0; at && at < end;) {
        if (*at == '"') {
            at = read_string(at, end, &unused);
        } else if (depth == 0 && (*at == ',' || *at == '}')) {
            return at > start ? at : NULL;
        } else {
            depth += (size_t)((*at == '{' || *at == '[') - (depth && (*at == '}' || *at == ']')));
            at++;
        }
    }
    return NULL;
}

static inline bool is(struct mh_text key, const char *name)
{
    return key.length == strlen(name) && memcmp(key.bytes, name, strlen(name)) == 0;
}

static position read_generation(position at, position end, uint64_t *generation)
{
    at = read_number(at, end, generation);
    ++*generation;
    return at;
}

static position read_value(struct mh_record *record, struct mh_text key, position at, position end)
{
    struct mh_text unused;

    if (has(at, end, "null"))
        return at + 4;
    if (is(key, "address"))
        return read_address(at, end, &record->address);
    if (is(key, "type"))
        return read_string(at, end, &record->type);
    if (is(key, "class"))
        return read_address(at, end, &record->klass);
    if (is(key, "references"))
        return read_between(at, end, "[]", &record->references);
    if (is(key, "memsize"))
        return read_number(at, end, &record->bytes);
    if (is(key, "flags") && has(at, end, "{"))
        return read_between(at, end, "{}", &unused);
    if (is(key, "value") && has(at, end, "\""))
        return read_string(at, end, &record->value);
    if (is(key, "file"))
        return read_path(at, end, &record->file);
    if (is(key, "line"))
        return read_number(at, end, &record->line);
    if (is(key, "generation"))
        return read_generation(at, end, &record->generation);
    if (is(key, "imemo_type") || is(key, "struct") || is(key, "root"))
        return read_unescaped(at, end, "\"", &record->subtype);
    if (is(key, "name"))
        return read_unescaped(at, end, "\"", &record->name);
    if (is(key, "real_class_name"))
        return read_unescaped(at, end, "\"", &record->real_class_name);
    if (is(key, "object"))
        return read_address(at, end, &record->object);
    return skip_value(at, end);
}

bool mh_record_parse(struct mh_record *record, const char *line, const char *end)
{
    position at = skip_spaces(line, end);

    *record = (struct mh_record){0};
    for (char separator = '{'; at < end && *at == separator; separator = ',') {
        at = skip_spaces(at + 1, end);
        if (!has(at, end, "\""))
            return false;

        struct mh_text key = {++at, 0};
        while (at < end && *at != '"')
            at++;
        key.length = (size_t)(at - key.bytes);
        at = at < end ? skip_spaces(at + 1, end) : end;
        at = has(at, end, ":") ? read_value(record, key, skip_spaces(at + 1, end), end) : NULL;
        if (!at)
            return false;
        at = skip_spaces(at, end);
    }
    return record->type.bytes && has(at, end, "}") && skip_spaces(at + 1, end) == end;
}

int mh_next_reference(struct mh_text *references, uint64_t *address)
{
    if (!references->length)
        return 0;

    position end = references->bytes + references->length;
    position at = references->bytes;

    while (at < end && (*at == ',' || *at == ' '))
        at++;
    if (at == end)
        return 0;
    at = read_address(at, end, address);
    if (!at)
        return -1;
    *references = (struct mh_text){at, (size_t)(end - at)};
    return 1;
}
