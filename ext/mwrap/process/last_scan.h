/* The leak scan at exit, which `mwrap leaks -- COMMAND` asks for and reads. */
#ifndef MW_PROCESS_LAST_SCAN_H
#define MW_PROCESS_LAST_SCAN_H

#include "base/base.h"

bool mw_last_scan_is_on(void);

/* Writes PID.found or PID.failed in the folder of `leaks`. Suspend the hooks. */
void mw_last_scan(bool from_exit);

#endif
