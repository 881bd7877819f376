/* This process's *.mwtrace. It holds no descriptor between calls, and needs the trace's lock. */
#pragma once

#include "base/base.h"
#include "trace/format.h"

/* Not inside malloc. Returns false, having reported why, if libzstd or memory is lacking. */
bool mw_trace_file_prepare(void);
bool mw_trace_file_is_prepared(void);

/* The next chunk begins a new file. */
void mw_trace_file_forget(void);

/* Returns MW_TRACE_OPEN, or else why the trace must end. These two keep errno. */
enum mw_trace_ending mw_trace_file_add(const struct mw_chunk_start *start,
                                       uint8_t *const streams[MW_STREAMS]);

/* Writes the ending to the file's header, and reports any ending but a normal exit. */
void mw_trace_file_end(enum mw_trace_ending ending);
