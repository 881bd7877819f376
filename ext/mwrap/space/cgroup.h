/* How much memory the process's container has left, under cgroup v2 or v1. It needs no malloc. */
#pragma once

#include "base/base.h"

struct mw_cgroup {
    uint64_t limit; /* 0 if there is none */
    bool is_v1;
    char folder[1024];
};

/*
 * Finds the cgroup with the least room, among the process's own and those above it. If none has a
 * limit, it is the innermost that counts memory, or one with no folder.
 */
void mw_cgroup_find(struct mw_cgroup *tightest);

/*
 * The bytes left under its limit, counting page cache that the kernel can drop. That is dear to
 * read, so it is left out if there are `enough` bytes without it. Safe in a signal handler.
 */
uint64_t mw_cgroup_room(const struct mw_cgroup *cgroup, uint64_t enough);

/* In bytes, of all its processes. What the parts leave of `total` is the kernel's own. */
struct mw_cgroup_use {
    uint64_t total;
    uint64_t anonymous;
    uint64_t cache;   /* files, with tmpfs and shared memory */
    uint64_t swapped; /* not in `total` */
};

struct mw_cgroup_use mw_cgroup_use(const struct mw_cgroup *cgroup);
