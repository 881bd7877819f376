/* Tracking in a process that was started without the preload. These need the GVL. */
#pragma once

/*
 * Takes options in the syntax of MWRAP, and begins with an empty ledger. Returns NULL, or what went
 * wrong.
 */
const char *mw_late_start(const char *options);

/* The ledger keeps its last figures. Does nothing under the preload. */
void mw_late_stop(void);
