/* Reads the process's own memory without faulting, though another thread may unmap it. */
#ifndef MW_SPACE_PEEK_H
#define MW_SPACE_PEEK_H

#include "base/base.h"

/* `memory` is /proc/self/mem, or -1: a process that has changed its user may not open that. */
bool mw_peek(int memory, uintptr_t address, void *bytes, size_t size);

#endif
