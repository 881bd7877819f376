#ifndef MW_COPY_SAFEGUARDS_H
#define MW_COPY_SAFEGUARDS_H

/* For a copy of the process: names it, has it killed first without memory, and dump no core. */
void mw_copy_apply_safeguards(const char *name);

#endif
