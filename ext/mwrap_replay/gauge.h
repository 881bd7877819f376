/* The allocator's resident memory, and the lines that lib/mwrap/replay reads. They call no malloc.
 */
#ifndef MR_GAUGE_H
#define MR_GAUGE_H

#include <stdint.h>

/* Private memory, less what there was at the first call. */
uint64_t mr_resident_bytes(void);
uint64_t mr_nanoseconds(void);

__attribute__((format(printf, 1, 2))) void mr_print(const char *format, ...);

/* Prints "error PROBLEM", and ends the process with 2. */
_Noreturn void mr_fail(const char *problem);

#endif
