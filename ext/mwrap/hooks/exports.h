#ifndef MW_HOOKS_EXPORTS_H
#define MW_HOOKS_EXPORTS_H

/*
 * Takes a function out of its object's dynamic symbols, so that libraries loaded from now on bind
 * to the next definition. It does nothing where the table cannot be written. Not inside malloc.
 *
 * A hook with nothing behind it yet is withdrawn like this. To stay, it would have to guess which
 * definition each later library would have found, and ask the loader from inside the hook.
 */
void mw_withdraw_export(const char *name, const void *function);

#endif
