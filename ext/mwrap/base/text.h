/* Text in a fixed buffer. What does not fit is cut off. */
#pragma once

#include <stdarg.h>

#include "base/base.h"

struct mw_text {
    char *bytes;
    size_t capacity;
    size_t length;
    bool escaping; /* control characters become \xNN, so that a name cannot act on a terminal */
};

void mw_text_add(struct mw_text *text, const char *bytes, size_t length);

/* Unlike mw_text_add, this never escapes. */
void mw_text_format(struct mw_text *text, const char *format, ...) MW_PRINTF(2, 3);

/* Right-aligned, with commas between the thousands. */
void mw_text_number(struct mw_text *text, uint64_t number, int width);

/* Ends the line, even if it was cut off. */
void mw_text_end_line(struct mw_text *text);
