/* Work that a thread of mwrap's own wants done with the GVL. Ruby does it at its next safe point.
 */
#ifndef MW_CONTROL_VM_REQUESTS_H
#define MW_CONTROL_VM_REQUESTS_H

#include "base/base.h"

/* They are run in this order. */
enum {
    MW_ERRAND_COLLECT = 1 << 0,
    MW_ERRAND_MEASURE = 1 << 1, /* objects and compiled code, for the next snapshot */
    MW_ERRAND_GC_STATS = 1 << 2,
    MW_ERRAND_TRACE_OBJECTS = 1 << 3,
    MW_ERRAND_UNTRACE_OBJECTS = 1 << 4,
    MW_ERRAND_DUMP_HEAP = 1 << 5,
    MW_ERRAND_STOP = 1 << 6,
};

/* With the GVL. Starts the thread that gets Ruby's attention. 0 or an errno. */
int mw_errands_open(void);
void mw_errands_close(void);

/* From any thread. What is withdrawn is not started any more. */
void mw_errands_ask(unsigned errands);
void mw_errands_withdraw(unsigned errands);
bool mw_errands_are_done(unsigned errands);

/* From the postponed job. `stop` does the work of MW_ERRAND_STOP. */
void mw_errands_run(void (*stop)(void));

#endif
