/* The portable path: the current line through Ruby's public functions alone. */
#pragma once

#include "vm/stack.h"

/* At boot. */
void mw_portable_init(void);

/* For use inside malloc, with MW_VM_FULL_ACCESS. Returns MW_SITE_NONE if there is no line. */
uint32_t mw_portable_line(void);

/* Like mw_stack_walk, but with at most 128 frames, and no class names. */
struct mw_position mw_portable_stack(unsigned lines);

/* On a Ruby thread. From Ruby 3.3 on, it needs mw_portable_init. */
bool mw_jit_may_be_on(void);
