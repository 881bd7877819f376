/* Tracing stands between the hooks and the allocator, and so costs nothing when it is off. */
#ifndef MW_TRACE_TRACE_HOOKS_H
#define MW_TRACE_TRACE_HOOKS_H

/* Inside the first malloc. */
void mw_trace_hooks_install(void);

/* Outside malloc. The thread writes what has gathered once a second, for an idle process's sake. */
void mw_trace_start_flusher(void);

#endif
