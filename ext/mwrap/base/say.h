/* mwrap's own messages, on standard error. Not for use inside malloc. */
#pragma once

#include "base/text.h"

enum { MW_MESSAGE_SIZE = 1024 };

/*
 * Remembers which file standard error is, so that nothing is written to another file that gets its
 * number.
 */
void mw_say_init(void);

/* One line, after "mwrap: ", with control characters escaped. */
void mw_say(const char *format, ...) MW_PRINTF(1, 2);

void mw_say_text(const struct mw_text *text);
