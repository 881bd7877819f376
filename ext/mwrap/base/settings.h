/*
 * The options, and how this process was started. They are complete once mwrap.so's constructor has
 * run.
 */
#pragma once

#include <sys/types.h>

#include "base/descriptor.h"
#include "base/options.h"

struct mw_settings {
    struct mw_options options;
    bool preloaded; /* false for a copy that `require` loaded */
    /* The pid in which the mwrap command exec'ed the program; 0 with no launcher. */
    pid_t launched_pid;
    char folder[PATH_MAX]; /* where a relative path in the options starts from */
    /* argv[0], copied because a program may write its title over the original. */
    char program[PATH_MAX];
    char host[HOST_NAME_MAX + 1]; /* for a core, which does not name it */
    uint64_t started;             /* milliseconds since 1970, renewed in a fork */
    uint64_t rss_at_start;        /* of a late start, or 0 */
    /* In a fork: the process that it was forked from, and the GC count then. */
    pid_t forked_from;
    uint32_t forked_at;
    struct mw_file_identity dump_file;
};

MW_SHARED struct mw_settings mw_settings;

/* Empty if it is not set. It works inside the first malloc. */
const char *mw_environment_variable(const char *name);

/* Notes the host, and the working folder, which relative paths in the options start from. */
void mw_settings_note_place(void);

/*
 * Makes a path from the options absolute, and fills in its `%p`. Returns false if it does not fit.
 */
bool mw_settings_path(char *path, size_t room, const char *pattern);
bool mw_settings_path_of(char *path, size_t room, const char *pattern, long pid);

bool mw_settings_listens(void);
bool mw_is_launched_process(void);
bool mw_dump_was_asked_for(void);
