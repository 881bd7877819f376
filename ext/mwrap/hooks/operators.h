/* C++'s operators new and delete. */
#ifndef MW_HOOKS_OPERATORS_H
#define MW_HOOKS_OPERATORS_H

/* At load. Finds the next definitions, or withdraws the hooks if the program has none. */
void mw_operators_resolve(void);

#endif
