/* Keeps the files of --out, from every process that writes there, within --out-limit. */
#pragma once

#include "base/base.h"

/*
 * Removes snapshots until the rest fit: first those of ended processes and then the others, each
 * oldest first, and never the newest of a live process. Returns false if the rest still do not fit.
 * Not reentrant. It takes no lock on the folder: processes that run it at once pick the same files.
 */
bool mw_folder_limit_enforce(void);
