/* The portable path: the current line through Ruby's public functions alone. */
#ifndef MW_VM_PORTABLE_H
#define MW_VM_PORTABLE_H

#include "base.h"

/* At boot. */
void mw_portable_init(void);

/* Inside malloc, with full access. MW_SITE_NONE if there is no line. */
uint32_t mw_portable_line(void);

#endif
