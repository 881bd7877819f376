/* The loaded object that holds the interpreter: libruby, or else the ruby program itself. */
#ifndef MW_VM_INTERPRETER_H
#define MW_VM_INTERPRETER_H

#include "base/base.h"

struct mw_interpreter {
    const char *path; /* empty for the program */
    const char *version;
    uintptr_t start;
    uintptr_t end;
    const void *const *thread_locals; /* the calling thread's */
    size_t thread_local_words;
    bool is_the_program; /* built without --enable-shared */
};

/* All zero when the process has no Ruby. */
struct mw_interpreter mw_interpreter_find(void);

/* The same, as it was found at start. It takes no lock. */
const struct mw_interpreter *mw_vm_interpreter(void);

#endif
