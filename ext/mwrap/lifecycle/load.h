/* mwrap.so's constructor reads the environment, and finds out whether tracking can work. */
#pragma once

/* Why a preloaded mwrap.so cannot track or has no lines, with the remedy. NULL when all is well. */
const char *mw_problem(void);

/* Says it on standard error, at most once. */
void mw_problem_say(void);
