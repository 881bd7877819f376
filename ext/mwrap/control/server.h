/*
 * The control socket. Its thread has a table of descriptors to itself, so the program can neither
 * see, close nor pass on any of them.
 */
#ifndef MW_CONTROL_SERVER_H
#define MW_CONTROL_SERVER_H

/* With the GVL. In each process, only the first call since the last stop does anything. */
void mw_control_start(void);

/* With the GVL. Answers that are under way get a moment to finish. */
void mw_control_stop(void);

/* As the process ends. */
void mw_control_remove_file(void);

#endif
