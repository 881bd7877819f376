/* The thread that writes the snapshots of --out, and sounds the alarm. It needs no GVL. */
#pragma once

#include <stdbool.h>

bool mw_watch_is_wanted(void);

/* Call at boot, and again after a fork. */
void mw_watch_start(void);
