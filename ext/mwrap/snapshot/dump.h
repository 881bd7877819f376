/* The dump, in the format of mwrap 2.x. */
#pragma once

#include "base/options.h"
#include "base/text.h"
#include "ledger/tally.h"

/* Adds the site's line. It needs room for MW_MAX_LINE. */
void mw_dump_line(struct mw_text *text, uint32_t site, const struct mw_tally *tally);

/*
 * Writes whole lines at a time, so that processes which share the file do not mix within a line.
 * Returns 0 or an errno. For one thread, at exit, with the hooks suspended.
 */
int mw_dump_write(int fd, const struct mw_options *options);
