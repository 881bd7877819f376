/*
 * A fork in which Ruby keeps running, only to dump its heap. Its parent is a reaper process that
 * sends no SIGCHLD and that wait(2) does not see, so the program notices neither.
 */
#pragma once

#include <sys/types.h>

#include "base/base.h"

struct mw_ruby_copy {
    /* Called in the copy. Returns the descriptor to write to, or -1 and sets errno. */
    int (*open_output)(const struct mw_ruby_copy *copy);
    int output;  /* for open_output's own use */
    bool in_job; /* the caller is a postponed job */
    pid_t host;
    pid_t reaper; /* 0 once it is reaped */
    pid_t pid;
    struct mw_copy_shared *shared;
    char problem[256];
};

/* With the GVL. Returns false after filling in `problem`. Close the copy in any case. */
bool mw_ruby_copy_start(struct mw_ruby_copy *copy);

/* From any thread. */
bool mw_ruby_copy_has_ended(struct mw_ruby_copy *copy);

/* Kills a copy that has not ended. Returns NULL if the dump is whole, and else why it is not. */
const char *mw_ruby_copy_close(struct mw_ruby_copy *copy);

/* From the postponed job. In a copy, this does the work and never returns. */
void mw_ruby_copy_resume(void);
