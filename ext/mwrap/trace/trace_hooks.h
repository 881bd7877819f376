/*
 * The trace hooks are put between mwrap's hooks and the allocator only when tracing is on, so
 * otherwise they cost nothing.
 */
#pragma once

/* Call inside the first malloc. */
void mw_trace_hooks_install(void);

/*
 * Outside malloc. Starts a thread that writes the buffered calls once a second, so that an idle
 * process's trace is up to date.
 */
void mw_trace_start_flusher(void);
