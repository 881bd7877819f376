/*
 * A search for blocks that no pointer reaches. It runs in a copy of the process, which pauses only
 * while that is made. Suspend the hooks for each call.
 */
#pragma once

#include "base/buffer.h"
#include "base/descriptor.h"
#include "copy/copy.h"

struct mw_scan {
    bool peeks;
    bool may_miss;  /* allows a scan after a late start, with all unknown memory as a root */
    bool from_exit; /* the frames of exit(3) and its handlers are not roots */
    struct mw_descriptor result; /* the descriptor that the copy writes to */
    struct mw_copy copy;         /* set its `is_forced`, and read its `problem` */
};

/* These three return false after filling in `problem`. Call mw_scan_close in any case. */
bool mw_scan_start(struct mw_scan *scan);

/* Call once it has ended. Fills an empty buffer as findings.h describes. */
bool mw_scan_collect(struct mw_scan *scan, struct mw_buffer *findings);

/* Starts, collects and closes. */
bool mw_scan_run(struct mw_scan *scan, struct mw_buffer *findings);

bool mw_scan_has_ended(struct mw_scan *scan);
void mw_scan_close(struct mw_scan *scan);
