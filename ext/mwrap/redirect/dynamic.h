/* A loaded object's dynamic symbols and relocations, read and changed in place. */
#ifndef MW_REDIRECT_DYNAMIC_H
#define MW_REDIRECT_DYNAMIC_H

#include <link.h>

#include "base/base.h"

typedef void mw_word_visitor(uintptr_t *word, const char *name, void *argument);

/* The value of each symbol that defines this function: one for each version. Less the load bias. */
void mw_each_definition(const struct dl_phdr_info *object, const char *name, mw_word_visitor *visit,
                        void *argument);

/* Each word that the loader fills with the address of a symbol. */
void mw_each_binding(const struct dl_phdr_info *object, mw_word_visitor *visit, void *argument);

/*
 * Changes a word of the object at one instant, even if it is read-only; false if that is refused.
 * It may be a variable, and is left alone if the program has changed it from `old` meanwhile.
 */
bool mw_overwrite(const struct dl_phdr_info *object, uintptr_t *word, uintptr_t old,
                  uintptr_t value);

#endif
