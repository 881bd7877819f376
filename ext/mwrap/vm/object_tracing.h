/* Ruby's own allocation tracing, which gives the objects in a heap dump a line and a generation. */
#pragma once

#include "base/base.h"

/* With the GVL. Loads Ruby's objspace.so, even in a postponed job. It may raise. */
void mw_objspace_load(void);

enum mw_tracing_user { MW_TRACE_FOR_DUMPS = 1, MW_TRACE_FOR_CHECK = 2 };

/*
 * With the GVL. Tracing is on while any user wants it, and tracing that the program itself began is
 * left alone. On a Ruby that would crash, it ends before a Ractor starts. Returns NULL, or why not.
 */
const char *mw_object_tracing_set(enum mw_tracing_user user, bool is_wanted);

/* From any thread: whether it is on for dumps. */
bool mw_object_tracing_is_on(void);
