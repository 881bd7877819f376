/* Why a preloaded mwrap.so cannot track, or has no lines. */
#ifndef MW_PROCESS_PROBLEM_H
#define MW_PROCESS_PROBLEM_H

/* From the constructor. If no malloc would reach the hooks, they stand down. */
void mw_problem_find(void);

/* With the remedy. NULL when all is well. */
const char *mw_problem(void);

/* Says it on standard error, at most once. */
void mw_problem_say(void);

#endif
