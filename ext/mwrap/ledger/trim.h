/* Shrinks the tables of regions that have emptied. */
#ifndef MW_LEDGER_TRIM_H
#define MW_LEDGER_TRIM_H

enum { MW_FREES_PER_TRIM = 4096 };

/* Does a bounded share of the work. May be called inside malloc, with no ledger lock held. */
void mw_trim_tables(void);

#endif
