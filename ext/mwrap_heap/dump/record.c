#include "record.h"

#include <string.h>

/* Each read_ function starts at a value, and returns its end, or NULL if it is malformed. */
typedef const char *cursor;

static inline cursor skip_spaces(cursor at, cursor end)
{
    while (at < end && (*at == ' ' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

static inline cursor find(cursor at, cursor end, char wanted)
{
    return memchr(at, wanted, (size_t)(end - at));
}

static inline bool starts_with(cursor at, cursor end, const char *word)
{
    return (size_t)(end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0;
}

static cursor read_string(cursor at, cursor end, struct mh_text *text)
{
    if (at == end || *at != '"')
        return NULL;
    for (cursor quote = at; (quote = find(quote + 1, end, '"'));) {
        cursor slashes = quote;

        while (slashes[-1] == '\\')
            slashes--;
        if ((quote - slashes) % 2 == 0) {
            *text = (struct mh_text){at + 1, (size_t)(quote - at - 1)};
            return quote + 1;
        }
    }
    return NULL;
}

static inline bool is_key_letter(char letter)
{
    return (unsigned)((letter | 0x20) - 'a') < 26 || (unsigned)(letter - '0') < 10 || letter == '_';
}

/* Whether a comma, a key and its colon come next. */
static bool starts_with_key(cursor at, cursor end)
{
    if (!starts_with(at, end, ","))
        return false;
    at = skip_spaces(at + 1, end);
    if (!starts_with(at, end, "\""))
        return false;

    cursor key = ++at;
    while (at < end && is_key_letter(*at))
        at++;
    return at > key && starts_with(at, end, "\"") &&
           starts_with(skip_spaces(at + 1, end), end, ":");
}

static inline bool is_closing_brace(cursor at, cursor end)
{
    return starts_with(at, end, "}") && skip_spaces(at + 1, end) == end;
}

/*
 * Reads a string whether or not it is escaped. It ends at the first quote that is followed by
 * another key, or by the record's closing brace.
 *
 * For each byte over 127 in a method's name, Ruby 3.1 writes a NUL and five stale bytes of its
 * buffer. Those can look like the end of a record, but a method is never a record's last value.
 */
static cursor read_text(cursor at, cursor end, struct mh_text *text)
{
    if (at == end || *at != '"')
        return NULL;
    for (cursor quote = at; (quote = find(quote + 1, end, '"'));) {
        cursor after = skip_spaces(quote + 1, end);

        if (starts_with_key(after, end) || (is_closing_brace(after, end) && !find(at, quote, 0))) {
            *text = (struct mh_text){at + 1, (size_t)(quote - at - 1)};
            return quote + 1;
        }
    }
    return NULL;
}

/*
 * Ruby's paths may hold anything, and "line" is always the next key. A tool such as jq may have
 * moved that key, but then it has also changed the spacing, and escaped the path.
 */
static cursor read_path(struct mh_text key, cursor at, cursor end, struct mh_text *text)
{
    if (!starts_with(key.bytes - 2, end, " \"file\":\""))
        return read_text(at, end, text);
    for (cursor quote = end - 1; quote > at; quote--) {
        if (*quote == '"' && starts_with(quote, end, "\", \"line\":")) {
            *text = (struct mh_text){at + 1, (size_t)(quote - at - 1)};
            return quote + 1;
        }
    }
    return NULL;
}

static inline cursor read_address(cursor at, cursor end, uint64_t *address)
{
    enum { MAX_DIGITS = 16 };
    uint64_t value = 0;

    if (!starts_with(at, end, "\"0x"))
        return NULL;

    cursor digits = at + 3;
    for (at = digits; at < end && *at != '"'; at++) {
        unsigned letter = (unsigned)(*at | 0x20) - 'a';

        if ((unsigned)(*at - '0') > 9 && letter > 5)
            return NULL;
        value = value << 4 | ((*at & 0xf) + (*at >> 6) * 9U);
    }
    *address = value;
    return at < end && at > digits && at - digits <= MAX_DIGITS ? at + 1 : NULL;
}

static inline cursor read_number(cursor at, cursor end, uint64_t *number)
{
    enum { MAX_DIGITS = 20 };
    bool is_negative = starts_with(at, end, "-");
    cursor digits = at + is_negative;
    uint64_t value = 0;

    for (at = digits; at < end && (unsigned)(*at - '0') <= 9; at++)
        value = value * 10 + (unsigned)(*at - '0');
    *number = is_negative ? -value : value;
    return at > digits && at - digits <= MAX_DIGITS ? at : NULL;
}

static cursor read_between(cursor at, cursor end, const char *brackets, struct mh_text *text)
{
    cursor last = at < end && *at == brackets[0] ? find(at, end, brackets[1]) : NULL;

    if (last)
        *text = (struct mh_text){at + 1, (size_t)(last - at - 1)};
    return last ? last + 1 : NULL;
}

static cursor skip_value(cursor at, cursor end)
{
    struct mh_text unused;
    cursor start = at;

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

static cursor read_generation(cursor at, cursor end, uint64_t *generation)
{
    at = read_number(at, end, generation);
    ++*generation;
    return at;
}

static cursor read_value(struct mh_record *record, struct mh_text key, cursor at, cursor end)
{
    struct mh_text unused;

    if (starts_with(at, end, "null"))
        return at + 4;
    if (mh_text_is(key, "address"))
        return read_address(at, end, &record->address);
    /* A second type means that a record was cut inside a text, and ran into the next. */
    if (mh_text_is(key, "type"))
        return record->type.bytes ? NULL : read_string(at, end, &record->type);
    if (mh_text_is(key, "class"))
        return read_address(at, end, &record->klass);
    if (mh_text_is(key, "references"))
        return read_between(at, end, "[]", &record->references);
    if (mh_text_is(key, "memsize"))
        return read_number(at, end, &record->bytes);
    if (mh_text_is(key, "flags") && starts_with(at, end, "{"))
        return read_between(at, end, "{}", &unused);
    if (mh_text_is(key, "value") && starts_with(at, end, "\""))
        return read_text(at, end, &record->value);
    if (mh_text_is(key, "file"))
        return read_path(key, at, end, &record->file);
    if (mh_text_is(key, "line"))
        return read_number(at, end, &record->line);
    if (mh_text_is(key, "generation"))
        return read_generation(at, end, &record->generation);
    if (mh_text_is(key, "imemo_type") || mh_text_is(key, "struct") || mh_text_is(key, "root"))
        return read_text(at, end, &record->subtype);
    if (mh_text_is(key, "name"))
        return read_text(at, end, &record->name);
    if (mh_text_is(key, "real_class_name"))
        return read_text(at, end, &record->real_class_name);
    if (mh_text_is(key, "new"))
        return read_number(at, end, &record->is_new);
    if (mh_text_is(key, "table"))
        return read_number(at, end, &record->is_table);
    if (mh_text_is(key, "site"))
        return read_number(at, end, &record->site);
    if (mh_text_is(key, "bytes") && record->type.bytes && !record->address)
        return read_number(at, end, &record->bytes);
    if (mh_text_is(key, "object"))
        return read_address(at, end, &record->object);
    return starts_with(at, end, "\"") ? read_text(at, end, &unused) : skip_value(at, end);
}

bool mh_record_parse(struct mh_record *record, const char *line, const char *end)
{
    cursor at = skip_spaces(line, end);

    *record = (struct mh_record){0};
    for (char separator = '{'; at < end && *at == separator; separator = ',') {
        at = skip_spaces(at + 1, end);
        if (!starts_with(at, end, "\""))
            return false;

        struct mh_text key = {++at, 0};
        while (at < end && *at != '"')
            at++;
        key.length = (size_t)(at - key.bytes);
        at = at < end ? skip_spaces(at + 1, end) : end;
        at = starts_with(at, end, ":") ? read_value(record, key, skip_spaces(at + 1, end), end)
                                       : NULL;
        if (!at)
            return false;
        at = skip_spaces(at, end);
    }
    return record->type.bytes && is_closing_brace(at, end);
}

bool mh_record_starts(const char *line, const char *end)
{
    cursor at = skip_spaces(line, end);

    return starts_with(at, end, "{\"address\":\"") || starts_with(at, end, "{\"type\":\"");
}

struct mh_text mh_unescape_name(struct mh_text name, char *buffer, size_t size)
{
    size_t length = 0;

    if (!name.length || name.length > size)
        return name;
    for (cursor at = name.bytes, end = at + name.length; at < end; at++) {
        if (starts_with(at, end, "\\\"") || starts_with(at, end, "\\\\"))
            at++;
        else if (*at == '"')
            return name;
        buffer[length++] = *at;
    }
    return (struct mh_text){buffer, length};
}

int mh_next_reference(struct mh_text *references, uint64_t *address)
{
    if (!references->length)
        return 0;

    cursor end = references->bytes + references->length;
    cursor at = references->bytes;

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
