/* How much memory the process's container has left, under cgroup v2 or v1. It needs no malloc. */
#pragma once

#include "base/base.h"

struct mw_cgroup {
    uint64_t limit; /* 0 if there is none */
    bool is_v1;
    char folder[1024];
};

/* Finds the cgroup with the least room, among the process's own and those above it. */
void mw_cgroup_find(struct mw_cgroup *tightest);

/*
 * The bytes left under its limit, counting page cache that the kernel can drop. That is dear to
 * read, so it is left out if there are `enough` bytes without it. Safe in a signal handler.
 */
uint64_t mw_cgroup_room(const struct mw_cgroup *cgroup, uint64_t enough);
