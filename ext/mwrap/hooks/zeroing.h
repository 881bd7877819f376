/*
 * Stale pointers in the unwritten parts of blocks hide lost blocks from a scan. These have malloc
 * and realloc give zeroed memory. Call one before there is a second thread.
 */
#ifndef MW_HOOKS_ZEROING_H
#define MW_HOOKS_ZEROING_H

/* For a run whose purpose is the scan. */
void mw_zero_all_blocks(void);

/* Ruby's start-up leaves most such pointers, in small blocks. Later calls cost nothing more. */
void mw_zero_first_blocks(void);

#endif
