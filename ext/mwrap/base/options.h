/*
 * The MWRAP variable: `key:value` entries between commas. In `key%:path`, `%2C` is the byte 0x2C,
 * and so on. Parsing allocates nothing.
 */
#pragma once

#include <limits.h>

#include "base/base.h"

enum { MW_DUMP_PAGE_STATS = 1, MW_DUMP_LIVE_PAGES = 2, MW_DUMP_NO_SITES = 4 };

/* In frames. A deeper stack keeps its innermost ones. */
enum { MW_MAX_STACK = 1024, MW_MAX_NATIVE_STACK = 256 };

enum { MW_ALL_OBJECTS = 1, MW_DEFAULT_OBJECTS = 1 << 20 };
enum { MW_DEFAULT_KEEP = 24, MW_MAX_KEEP = 10000, MW_NOT_GIVEN = 2 };

/* `alarm` is 0 for none, a size, this plus a percentage, or the default. */
#define MW_ALARM_PERCENT (1ULL << 62)
#define MW_DEFAULT_ALARM UINT64_MAX

/* Every number has 64 bits, so that one table can set them all. */
struct mw_options {
    char dump_path[PATH_MAX]; /* empty for none */
    int64_t dump_fd;          /* -1 for none */
    uint64_t dump_min;
    uint64_t dump_heap;
    uint64_t portable;
    uint64_t stack; /* 0 if it was not given */
    uint64_t native;
    uint64_t sample;
    uint64_t objects; /* the most bytes of slots for each sample, or 0 for none */
    uint64_t seed;    /* 0 for one from the clock */
    char out[PATH_MAX];
    uint64_t every; /* milliseconds, or 0 */
    uint64_t keep;
    uint64_t alarm;
    uint64_t out_limit;   /* bytes, or 0 for none */
    char leaks[PATH_MAX]; /* the folder for a scan at exit */
    uint64_t peek;
    char trace[PATH_MAX];
    uint64_t trace_limit;
    uint64_t trace_objects;
    uint64_t force;         /* copy the process even if its cgroup has no room */
    uint64_t listen;        /* 0, 1, or MW_NOT_GIVEN */
    char sockets[PATH_MAX]; /* empty for the usual places */
};

/* Gets a bad entry, which is not NUL-terminated, and what is wrong with it. */
typedef void mw_option_error_handler(const char *entry, size_t length, const char *problem,
                                     void *argument);

/* A bad entry is left out, and the others still count. `on_error` may be NULL. */
void mw_options_parse(struct mw_options *options, const char *text,
                      mw_option_error_handler *on_error, void *argument);

/* Puts the pid for `%p` and `%` for `%%`. Returns false if the result does not fit. */
bool mw_expand_path(char *expanded, size_t room, const char *pattern, long pid);
