/* Ruby's own allocation tracing, which gives the objects in a heap dump a line and a generation. */
#pragma once

#include "base/base.h"

/* With the GVL. Loads Ruby's objspace.so, even in a postponed job. It may raise. */
void mw_objspace_load(void);

/* With the GVL. Tracing that the program itself began is left alone. False if Ruby raised. */
bool mw_object_tracing_set(bool is_wanted);

/* At boot, Ruby may have no load path yet. Tracing then starts when the first file is compiled. */
void mw_object_tracing_start_at_boot(void);

/* From any thread. */
bool mw_object_tracing_is_on(void);
