/* This process's snapshots in the folder that `out` names. */
#ifndef MW_SNAPSHOT_ARCHIVE_H
#define MW_SNAPSHOT_ARCHIVE_H

#include "base/base.h"

/* Whether this process writes any: it is a Ruby, and `out` is set. */
bool mw_archive_is_on(void);

/* Suspend the hooks. A failure is said once. Nothing is written after the one at exit. */
void mw_archive_write(bool at_exit);

/* Starts the thread for `every`, if that is set. At boot, and again after a fork. */
void mw_archive_start_timer(void);

/* The last one, as tracking stops. Does nothing if the archive is off. */
void mw_archive_write_last(void);

#endif
