/* How this process was started. It is complete once mwrap.so's constructor has run.
 */
#ifndef MW_PROCESS_LAUNCH_H
#define MW_PROCESS_LAUNCH_H

#include <sys/types.h>

#include "output/descriptor.h"
#include "process/options.h"

struct mw_launch {
    struct mw_options options;
    bool preloaded;         /* false for a copy that `require` loaded */
    pid_t launched_pid;     /* the process that the launcher became; 0 with no launcher */
    char folder[PATH_MAX];  /* where a relative path in the options starts from */
    char program[PATH_MAX]; /* a copy, since a program may write its title over the original */
    uint64_t started;       /* milliseconds since 1970, renewed in a fork */
    struct mw_file_identity dump_file;
};

MW_SHARED struct mw_launch mw_launch;

/* Inside the first malloc, before any block is recorded: applies the options that shape the ledger.
 */
void mw_launch_configure(void);

/* The same for a late start, with options as MWRAP has them. NULL, or what is wrong. */
const char *mw_launch_late(const char *text);

/* A path from the options, absolute and with its `%p` filled in. False if it does not fit. */
bool mw_launch_path(char *path, size_t room, const char *pattern);

uint64_t mw_milliseconds_now(void);

bool mw_launch_listens(void);
bool mw_is_launched_process(void);
bool mw_dump_was_asked_for(void);

#endif
