/*
 * The control socket. Its thread has its own descriptor table, so the program cannot see, close or
 * pass on its descriptors. Where that is refused, it shares the program's, and checks each before
 * use.
 */
#pragma once

/* With the GVL. In each process, only the first call since the last stop does anything. */
void mw_control_start(void);

/* With the GVL. Answers that are under way get a moment to finish. */
void mw_control_stop(void);

/* Call as the process ends. */
void mw_control_remove_file(void);

/* Call in a forked child. */
void mw_control_close_inherited(void);
