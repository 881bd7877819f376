#include "base/options.h"

#include <stdio.h>
#include <string.h>

#include "base/quantity.h"

/* A setter returns NULL, or a message that says what the value should have been. */
typedef const char *setter(struct mw_options *options, struct mw_slice value);

static const char *set_path(char *path, struct mw_slice value)
{
    if (value.length >= PATH_MAX)
        return "is longer than a path can be";
    memcpy(path, value.bytes, value.length);
    path[value.length] = '\0';
    return NULL;
}

static bool set_count(unsigned *count, struct mw_slice value, unsigned least, unsigned most)
{
    uint64_t parsed;
    bool fits = mw_parse_count(value, &parsed) && parsed >= least && parsed <= most;

    if (fits)
        *count = (unsigned)parsed;
    return fits;
}

static const char *set_dump_path(struct mw_options *options, struct mw_slice value)
{
    return value.length ? set_path(options->dump_path, value) : "needs a file name";
}

static const char *set_out(struct mw_options *options, struct mw_slice value)
{
    return value.length ? set_path(options->out, value) : "needs the name of a folder";
}

static const char *set_leaks(struct mw_options *options, struct mw_slice value)
{
    return set_path(options->leaks, value);
}

static const char *set_peek(struct mw_options *options, struct mw_slice value)
{
    return set_count(&options->peek, value, 0, 1) ? NULL : "needs 0 or 1";
}

static const char *set_trace_objects(struct mw_options *options, struct mw_slice value)
{
    return set_count(&options->trace_objects, value, 0, 1) ? NULL : "needs 0 or 1";
}

static const char *set_listen(struct mw_options *options, struct mw_slice value)
{
    return set_count(&options->listen, value, 0, 1) ? NULL : "needs 0 or 1";
}

static const char *set_sockets(struct mw_options *options, struct mw_slice value)
{
    return value.length && value.bytes[0] == '/' ? set_path(options->sockets, value)
                                                 : "needs the whole path of a folder";
}

static const char *set_trace(struct mw_options *options, struct mw_slice value)
{
    return value.length ? set_path(options->trace, value) : "needs the name of a folder";
}

static const char *set_trace_limit(struct mw_options *options, struct mw_slice value)
{
    uint64_t bytes;

    if (!mw_parse_size(value, &bytes) || bytes < 1024)
        return "needs a size of at least 1k, such as 500m";
    options->trace_limit = bytes;
    return NULL;
}

static const char *set_stack(struct mw_options *options, struct mw_slice value)
{
    if (mw_slice_is(value, "all"))
        options->stack = MW_MAX_STACK;
    else if (!set_count(&options->stack, value, 1, MW_MAX_STACK))
        return "needs a number of frames from 1 to 1024, or all";
    return NULL;
}

static const char *set_native(struct mw_options *options, struct mw_slice value)
{
    return set_count(&options->native, value, 0, MW_MAX_NATIVE_STACK)
               ? NULL
               : "needs a number of frames from 0 to 256";
}

static const char *set_keep(struct mw_options *options, struct mw_slice value)
{
    return set_count(&options->keep, value, 1, MW_MAX_KEEP)
               ? NULL
               : "needs a number of snapshots from 1 to 10000";
}

static const char *set_sample(struct mw_options *options, struct mw_slice value)
{
    uint64_t bytes;

    if (!mw_parse_size(value, &bytes) || bytes > 1U << 30)
        return "needs a size of at most 1g, such as 512k";
    options->sample = bytes;
    return NULL;
}

static const char *set_seed(struct mw_options *options, struct mw_slice value)
{
    return mw_parse_count(value, &options->seed) ? NULL : "needs a number";
}

static const char *set_every(struct mw_options *options, struct mw_slice value)
{
    uint64_t milliseconds;

    if (!mw_parse_time(value, &milliseconds) || milliseconds < 10 || milliseconds > 1ULL << 40)
        return "needs a time of at least 10ms, such as 90s or 5m";
    options->every = milliseconds;
    return NULL;
}

static const char *set_dump_fd(struct mw_options *options, struct mw_slice value)
{
    uint64_t fd;

    if (!mw_parse_count(value, &fd) || fd > INT_MAX)
        return "needs the number of a file descriptor, such as 2";
    options->dump_fd = (int)fd;
    return NULL;
}

static const char *set_dump_min(struct mw_options *options, struct mw_slice value)
{
    return mw_parse_size(value, &options->dump_min) ? NULL : "needs a size, such as 4096 or 512k";
}

static const char *set_dump_heap(struct mw_options *options, struct mw_slice value)
{
    if (!set_count(&options->dump_heap, value, 0, 7))
        return "needs a sum of 1 (page statistics), 2 (every live page) and 4 (no locations)";
    return NULL;
}

static const char *set_locate(struct mw_options *options, struct mw_slice value)
{
    bool portable = mw_slice_is(value, "portable");

    if (!portable && !mw_slice_is(value, "fast"))
        return "needs fast or portable";
    options->portable = portable;
    return NULL;
}

static const struct {
    const char *name;
    setter *set;
} keys[] = {
    {"dump_path", set_dump_path},
    {"dump_fd", set_dump_fd},
    {"dump_min", set_dump_min},
    {"dump_heap", set_dump_heap},
    {"locate", set_locate},
    {"stack", set_stack},
    {"bt", set_native},
    {"sample", set_sample},
    {"seed", set_seed},
    {"out", set_out},
    {"every", set_every},
    {"keep", set_keep},
    {"leaks", set_leaks},
    {"peek", set_peek},
    {"trace", set_trace},
    {"trace_limit", set_trace_limit},
    {"listen", set_listen},
    {"sockets", set_sockets},
    {"trace_objects", set_trace_objects},
};

static const char *apply(struct mw_options *options, struct mw_slice entry)
{
    const char *colon = memchr(entry.bytes, ':', entry.length);
    if (!colon)
        return "is not of the form key:value";

    size_t key_length = (size_t)(colon - entry.bytes);
    struct mw_slice key = mw_slice_trim((struct mw_slice){entry.bytes, key_length});
    struct mw_slice value = {colon + 1, entry.length - key_length - 1};

    for (size_t i = 0; i < MW_COUNT(keys); i++) {
        if (mw_slice_is(key, keys[i].name))
            return keys[i].set(options, mw_slice_trim(value));
    }
    return "has an unknown key (`mwrap --help` lists the keys)";
}

void mw_options_parse(struct mw_options *options, const char *text,
                      mw_option_error_handler *on_error, void *argument)
{
    *options = (struct mw_options){
        .dump_fd = -1, .keep = MW_DEFAULT_KEEP, .trace_limit = 1 << 30, .listen = MW_NOT_GIVEN};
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
