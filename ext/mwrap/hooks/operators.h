/* C++'s operators new and delete. */
#ifndef MW_HOOKS_OPERATORS_H
#define MW_HOOKS_OPERATORS_H

/* Finds the next definitions now, if the program starts with any. Not inside malloc. */
void mw_operators_resolve(void);

#endif
