/*
 * A search for blocks that no pointer reaches. It runs in a copy of the process, which pauses only
 * while that is made. Suspend the hooks for each call.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

struct mw_scan {
    bool peeks;
    bool may_miss;  /* allows a scan after a late start, with all unknown memory as a root */
    bool from_exit; /* the frames of exit(3) and its handlers are not roots */
    pid_t copy;     /* 0 once it has ended */
    int result;     /* the descriptor that the copy writes to */
    char problem[256];
};

/* These three return false after filling in `problem`. Call mw_scan_close in any case. */
bool mw_scan_start(struct mw_scan *scan);

/* Waits for the copy, and fills an empty buffer as search.h describes. */
bool mw_scan_collect(struct mw_scan *scan, struct mw_buffer *findings);

/* Starts, collects and closes. */
bool mw_scan_run(struct mw_scan *scan, struct mw_buffer *findings);

bool mw_scan_has_ended(const struct mw_scan *scan);
void mw_scan_close(struct mw_scan *scan);
