/* Shrinks the tables of regions that have emptied. */
#pragma once

enum { MW_FREES_PER_TRIM = 4096 };

/* Does a bounded share of the work. May be called inside malloc, with no ledger lock held. */
void mw_trim_tables(void);
