#include "base/options.h"

#include <stdio.h>
#include <string.h>

#include "base/quantity.h"

enum kind { PATH, ABSOLUTE_PATH, COUNT, SIZE, SIZE_OR_PERCENT, TIME };

struct key {
    const char *name;
    size_t field;
    enum kind kind;
    uint64_t least; /* of a number, or of a path's length */
    uint64_t most;
    const char *problem;
    struct {
        const char *text;
        uint64_t value;
    } words[2];
};

#define FIELD(name) offsetof(struct mw_options, name)

static const struct key keys[] = {
    {"dump_path", FIELD(dump_path), PATH, 1, 0, "needs a file name"},
    {"dump_fd", FIELD(dump_fd), COUNT, 0, INT_MAX,
     "needs the number of a file descriptor, such as 2"},
    {"dump_min", FIELD(dump_min), SIZE, 0, UINT64_MAX, "needs a size, such as 4096 or 512k"},
    {"dump_heap", FIELD(dump_heap), COUNT, 0, 7,
     "needs a sum of 1 (page statistics), 2 (every live page) and 4 (no locations)"},
    {"locate",
     FIELD(portable),
     COUNT,
     0,
     1,
     "needs fast or portable",
     {{"fast", 0}, {"portable", 1}}},
    {"stack",
     FIELD(stack),
     COUNT,
     1,
     MW_MAX_STACK,
     "needs a number of frames from 1 to 1024, or all",
     {{"all", MW_MAX_STACK}}},
    {"bt", FIELD(native), COUNT, 0, MW_MAX_NATIVE_STACK, "needs a number of frames from 0 to 256"},
    {"sample", FIELD(sample), SIZE, 0, 1 << 30, "needs a size of at most 1g, such as 512k"},
    {"objects",
     FIELD(objects),
     SIZE,
     0,
     1 << 30,
     "needs all, off, or a size of at most 1g, such as 256k",
     {{"off", 0}, {"all", MW_ALL_OBJECTS}}},
    {"seed", FIELD(seed), COUNT, 0, UINT64_MAX, "needs a number"},
    {"out", FIELD(out), PATH, 1, 0, "needs the name of a folder"},
    {"every", FIELD(every), TIME, 10, 1ULL << 40,
     "needs a time of at least 10ms, such as 90s or 5m"},
    {"keep", FIELD(keep), COUNT, 1, MW_MAX_KEEP, "needs a number of snapshots from 1 to 10000"},
    {"out_limit", FIELD(out_limit), SIZE, 1024, UINT64_MAX,
     "needs a size of at least 1k, such as 500m"},
    {"alarm",
     FIELD(alarm),
     SIZE_OR_PERCENT,
     0,
     MW_ALARM_PERCENT + 100,
     "needs off, a size of at least 1m, or a share of the container's limit such as 80%",
     {{"off", 0}}},
    {"leaks", FIELD(leaks), PATH},
    {"peek", FIELD(peek), COUNT, 0, 1, "needs 0 or 1"},
    {"trace", FIELD(trace), PATH, 1, 0, "needs the name of a folder"},
    {"trace_limit", FIELD(trace_limit), SIZE, 1024, UINT64_MAX,
     "needs a size of at least 1k, such as 500m"},
    {"listen", FIELD(listen), COUNT, 0, 1, "needs 0 or 1"},
    {"sockets", FIELD(sockets), ABSOLUTE_PATH, 1, 0, "needs the whole path of a folder"},
    {"trace_objects", FIELD(trace_objects), COUNT, 0, 1, "needs 0 or 1"},
    {"force", FIELD(force), COUNT, 0, 1, "needs 0 or 1"},
};

/* The byte that a `%XX` at this offset stands for, or 0 if there is none. */
static char escaped_byte(struct mw_slice value, size_t at)
{
    uint64_t byte = 0;

    if (value.bytes[at] == '%' && at + 2 < value.length) {
        char number[] = {'0', 'x', value.bytes[at + 1], value.bytes[at + 2]};
        mw_parse_count((struct mw_slice){number, sizeof(number)}, &byte);
    }
    return (char)byte;
}

/* Returns the length of the result. With no `path`, it only measures. */
static size_t copy_path(char *path, struct mw_slice value, bool is_escaped)
{
    size_t length = 0;

    for (size_t at = 0; at < value.length; at++, length++) {
        char byte = value.bytes[at];

        if (is_escaped && escaped_byte(value, at)) {
            byte = escaped_byte(value, at);
            at += 2;
        }
        if (path)
            path[length] = byte;
    }
    return length;
}

static const char *set_path(char *path, const struct key *key, struct mw_slice value,
                            bool is_escaped)
{
    if (value.length < key->least || (key->kind == ABSOLUTE_PATH && value.bytes[0] != '/'))
        return key->problem;
    if (copy_path(NULL, value, is_escaped) >= PATH_MAX)
        return "is longer than a path can be";
    path[copy_path(path, value, is_escaped)] = '\0';
    return NULL;
}

/* A small bare number is refused, since it was probably meant as a percentage. */
static bool parse_size_or_percent(struct mw_slice value, uint64_t *number)
{
    if (value.length == 0 || value.bytes[value.length - 1] != '%')
        return mw_parse_size(value, number) && (*number == 0 || *number >= 1 << 20) &&
               *number < MW_ALARM_PERCENT;
    value.length--;
    if (!mw_parse_count(mw_slice_trim(value), number) || *number < 1 || *number > 100)
        return false;
    *number += MW_ALARM_PERCENT;
    return true;
}

static bool parse_number(const struct key *key, struct mw_slice value, uint64_t *number)
{
    for (size_t i = 0; i < MW_COUNT(key->words); i++) {
        if (key->words[i].text && mw_slice_is(value, key->words[i].text)) {
            *number = key->words[i].value;
            return true;
        }
    }
    if (key->kind == SIZE_OR_PERCENT)
        return parse_size_or_percent(value, number);
    if (key->kind == COUNT)
        return !key->words[1].text && mw_parse_count(value, number);
    return key->kind == SIZE ? mw_parse_size(value, number) : mw_parse_time(value, number);
}

/* Returns NULL, or a message that says what the value should have been. */
static const char *set(struct mw_options *options, const struct key *key, struct mw_slice value,
                       bool is_escaped)
{
    char *field = (char *)options + key->field;
    uint64_t number;

    if (key->kind == PATH || key->kind == ABSOLUTE_PATH)
        return set_path(field, key, value, is_escaped);
    if (!parse_number(key, value, &number) || number < key->least || number > key->most)
        return key->problem;
    memcpy(field, &number, sizeof(number));
    return NULL;
}

/* These set nothing here. They switch mwrap/auto on or off. */
static bool is_switch(struct mw_slice entry)
{
    static const char *const words[] = {"1", "on", "true", "yes", "0", "off", "false", "no"};
    bool is_one = false;

    for (size_t i = 0; i < MW_COUNT(words); i++)
        is_one |= mw_slice_is(entry, words[i]);
    return is_one;
}

static const char *apply(struct mw_options *options, struct mw_slice entry)
{
    const char *colon = memchr(entry.bytes, ':', entry.length);
    if (!colon)
        return is_switch(entry) ? NULL : "is not of the form key:value";

    size_t key_length = (size_t)(colon - entry.bytes);
    struct mw_slice key = mw_slice_trim((struct mw_slice){entry.bytes, key_length});
    struct mw_slice value = {colon + 1, entry.length - key_length - 1};
    bool is_escaped = key.length && key.bytes[key.length - 1] == '%';

    key.length -= is_escaped;
    for (size_t i = 0; i < MW_COUNT(keys); i++) {
        if (mw_slice_is(key, keys[i].name))
            return set(options, &keys[i], mw_slice_trim(value), is_escaped);
    }
    return "has an unknown key (`mwrap --help` lists the keys)";
}

void mw_options_parse(struct mw_options *options, const char *text,
                      mw_option_error_handler *on_error, void *argument)
{
    *options = (struct mw_options){.dump_fd = -1,
                                   .objects = MW_DEFAULT_OBJECTS,
                                   .keep = MW_DEFAULT_KEEP,
                                   .alarm = MW_DEFAULT_ALARM,
                                   .trace_limit = 1 << 30,
                                   .listen = MW_NOT_GIVEN};
    while (*text) {
        size_t length = strcspn(text, ",");
        struct mw_slice entry = mw_slice_trim((struct mw_slice){text, length});
        const char *problem = entry.length ? apply(options, entry) : NULL;

        if (problem && on_error)
            on_error(entry.bytes, entry.length, problem, argument);
        text += length + (text[length] == ',');
    }
}

bool mw_expand_path(char *expanded, size_t room, const char *pattern, long pid)
{
    size_t length = 0;

    for (; *pattern && length < room; pattern++) {
        if (pattern[0] == '%' && pattern[1] == 'p') {
            length += (size_t)snprintf(expanded + length, room - length, "%ld", pid);
            pattern++;
        } else {
            expanded[length++] = *pattern;
            pattern += pattern[0] == '%' && pattern[1] == '%';
        }
    }
    if (length >= room)
        return false;
    expanded[length] = '\0';
    return true;
}
