#ifndef MW_CONTROL_ANSWER_H
#define MW_CONTROL_ANSWER_H

#include "control/request.h"
#include "output/buffer.h"

/* For all but scans and heap dumps. Fills an empty buffer and returns NULL, or says what went
 * wrong. */
const char *mw_answer(enum mw_subject subject, struct mw_buffer *body);

#endif
