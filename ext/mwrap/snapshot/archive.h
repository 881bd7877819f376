/* Writes this process's snapshots to the folder of --out. */
#pragma once

#include "base/base.h"

enum { MW_ARCHIVE_NAME_ROOM = 80 };

/* Serial number 0 names the file that is being written: it is hidden, and is no *.mwrap. */
void mw_archive_name(char *name, long pid, uint64_t started, uint32_t serial);

/* Whether this process writes snapshots: it is a Ruby, and --out is set. */
bool mw_archive_is_on(void);

/*
 * Suspend the hooks. A repeated failure is reported once. Nothing is written after the snapshot at
 * exit.
 */
void mw_archive_write(const char *occasion);

/* Writes the final snapshot, as tracking stops. Does nothing if the archive is off. */
void mw_archive_write_last(void);
