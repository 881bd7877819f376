/*
 * A copy in which Ruby keeps running, only to dump its heap. No atfork handler has put any
 * library's locks in order, so it may find one held by a thread that it does not have, such as
 * malloc's. It then ends as stuck, and another copy is made.
 */
#pragma once

#include "copy/copy.h"
#include "copy/dump_request.h"

struct mw_ruby_copy {
    /* Called in the copy. Returns the descriptor to write to, or -1 and sets errno. */
    int (*open_output)(const struct mw_ruby_copy *dump, bool is_first);
    int output;                            /* for open_output's own use */
    bool (*write_ledger_lines)(FILE *out); /* as in dump_request.h, with the next */
    bool only_ledger_lines;
    bool in_job;         /* the caller is a postponed job */
    struct mw_copy copy; /* set its `is_forced` */
    unsigned tries;
    struct mw_dump_state *shared;
};

/* With the GVL. If it fails, the copy counts as ended. Close it in any case. */
void mw_ruby_copy_start(struct mw_ruby_copy *dump);

/* From any thread, once it has ended: whether it was stuck, and should be started again. */
bool mw_ruby_copy_should_retry(struct mw_ruby_copy *dump);

/* Kills a copy that has not ended. Returns NULL if the dump is complete, and else why it is not. */
const char *mw_ruby_copy_close(struct mw_ruby_copy *dump);

/* From the postponed job. In a copy, this does the work and never returns. */
void mw_ruby_copy_resume(void);
