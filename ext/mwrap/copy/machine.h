/*
 * What a scan must know of the processor. On others than x86-64 and aarch64, threads are not
 * stopped.
 *
 * MW_RED_ZONE is how many bytes a function may use below its stack pointer, and
 * MW_SAVED_BELOW_RETURN how many registers it may save below its return address.
 */
#pragma once

#include <sys/user.h>

#include "base/base.h"

#if defined(__x86_64__)
enum { MW_CAN_STOP_THREADS = true, MW_RED_ZONE = 128, MW_SAVED_BELOW_RETURN = 6 };

struct mw_registers {
    struct user_regs_struct general;
    struct user_fpregs_struct vector;
};

#define mw_stack_pointer_in(registers) ((uintptr_t)(registers)->general.rsp)
#define mw_thread_pointer_in(registers) ((uintptr_t)(registers)->general.fs_base)
#elif defined(__aarch64__)
enum { MW_CAN_STOP_THREADS = true, MW_RED_ZONE = 0, MW_SAVED_BELOW_RETURN = 0 };

struct mw_registers {
    struct user_regs_struct general;
    struct user_fpsimd_struct vector;
    uintptr_t thread_pointer; /* TPIDR_EL0, which is a register set of its own */
};

#define mw_stack_pointer_in(registers) ((uintptr_t)(registers)->general.sp)
#define mw_thread_pointer_in(registers) ((registers)->thread_pointer)
#else
enum { MW_CAN_STOP_THREADS = false, MW_RED_ZONE = 288, MW_SAVED_BELOW_RETURN = 6 };

struct mw_registers {
    uintptr_t general;
    uintptr_t vector;
};

#define mw_stack_pointer_in(registers) 0
#define mw_thread_pointer_in(registers) 0
#endif

/* With pointer authentication, a saved return address has a signature in its top bits. */
static inline uintptr_t mw_return_address_in(uintptr_t word)
{
#ifdef __aarch64__
    return word & ((1UL << 48) - 1);
#else
    return word;
#endif
}
