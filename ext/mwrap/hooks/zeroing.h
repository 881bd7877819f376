/*
 * Stale pointers in the unwritten parts of blocks hide lost blocks from a scan. Zeroing cures that,
 * but it can also hide a program's own reads of uninitialised memory, so it is only for a run whose
 * purpose is the scan.
 */
#pragma once

/* From now on, malloc and realloc give zeroed memory. Call before there is a second thread. */
void mw_zero_new_blocks(void);
