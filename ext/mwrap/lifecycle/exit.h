/* What mwrap writes as the process ends. */
#pragma once

#include "base/base.h"

/* A program that has required mwrap itself gets no summary. */
void mw_exit_allow_summary(bool allows);

/* Whether anything that will be written depends on which blocks are live. */
bool mw_exit_wants_live_blocks(void);

/* Takes the live figures now: after a full GC, and before Ruby frees everything. */
void mw_exit_capture(void);

/* Writes all the output that was asked for. Only the first call does anything. */
void mw_exit_write(void);
