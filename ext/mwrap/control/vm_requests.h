/*
 * VM requests: work that one of mwrap's threads needs Ruby to do with the GVL, at its next safe
 * point.
 */
#pragma once

#include "base/base.h"

/* Bits of a set of requests. Ruby serves them in this order. */
enum {
    MW_VM_REQUEST_COLLECT = 1 << 0,
    MW_VM_REQUEST_COLLECT_IF_ENABLED = 1 << 1,
    MW_VM_REQUEST_MEASURE = 1 << 2, /* objects and compiled code, for the next snapshot */
    MW_VM_REQUEST_GC_STATS = 1 << 3,
    MW_VM_REQUEST_TRACE_OBJECTS = 1 << 4,
    MW_VM_REQUEST_UNTRACE_OBJECTS = 1 << 5,
    MW_VM_REQUEST_DUMP_HEAP = 1 << 6,
    MW_VM_REQUEST_PREPARE_SCAN = 1 << 7,
    MW_VM_REQUEST_STOP = 1 << 8,
};

enum { MW_VM_REQUESTS_OF_GC = MW_VM_REQUEST_COLLECT | MW_VM_REQUEST_COLLECT_IF_ENABLED };

/* With the GVL. Starts the thread that wakes Ruby. Returns 0 or an errno. */
int mw_vm_requests_open(void);
void mw_vm_requests_close(void);

/* From any thread. A withdrawn request does not start, but one that has started runs to its end. */
void mw_vm_requests_ask(unsigned requests);
void mw_vm_requests_withdraw(unsigned requests);
bool mw_vm_requests_are_done(unsigned requests);

/* From the postponed job. `stop` does the work of MW_VM_REQUEST_STOP. */
void mw_vm_requests_run(void (*stop)(void));

/* Why the last MW_VM_REQUEST_TRACE_OBJECTS failed, or NULL. */
MW_SHARED _Atomic(const char *) mw_tracing_problem;
