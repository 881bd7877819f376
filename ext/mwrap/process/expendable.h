#ifndef MW_PROCESS_EXPENDABLE_H
#define MW_PROCESS_EXPENDABLE_H

/* For a copy of the process: names it, has it killed first without memory, and dump no core. */
void mw_become_expendable(const char *name);

#endif
