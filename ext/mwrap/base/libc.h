/*
 * What glibc 2.28 and its kernel headers lack. A library that was built there also runs on newer
 * systems, so nothing here is left out at compile time.
 */
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

#ifndef CLOSE_RANGE_UNSHARE
#define CLOSE_RANGE_UNSHARE (1U << 1)
#endif

static inline pid_t mw_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

#if !__GLIBC_PREREQ(2, 35)
/* glibc's layout for x86-64 and aarch64. The reserved words leave room for any other. */
struct dl_find_object {
    unsigned long long dlfo_flags;
    void *dlfo_map_start;
    void *dlfo_map_end;
    struct link_map *dlfo_link_map;
    unsigned long long reserved[12];
};

int _dl_find_object(void *address, struct dl_find_object *found);
#endif

/* Null when the running glibc is older than 2.35. */
#pragma weak _dl_find_object
