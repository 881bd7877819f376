#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef MW_READS_CORES
/* For the reader of cores, every clock has stopped at the time of the core. */
uint64_t mw_clock_microseconds(clockid_t clock);
uint64_t mw_unix_milliseconds(void);
#else
static inline uint64_t mw_clock_microseconds(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* The first malloc calls this, and AddressSanitizer's clock_gettime would crash that early. */
static inline uint64_t mw_unix_milliseconds(void)
{
    struct timespec now = {0};

    syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}
#endif

/* Monotonic time, for deadlines. */
static inline uint64_t mw_microseconds(void)
{
    return mw_clock_microseconds(CLOCK_MONOTONIC);
}

static inline uint64_t mw_milliseconds(void)
{
    return mw_microseconds() / 1000;
}

/* A raw system call, because nanosleep(3) is a cancellation point. It may change errno. */
static inline void mw_sleep_microseconds(long microseconds)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000 * microseconds}, NULL);
}
