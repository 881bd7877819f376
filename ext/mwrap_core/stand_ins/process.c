#include "process.h"

#include "snapshot/anchor.h"
#include "space/cgroup.h"
#include "vm/heap_usage.h"

/* The size must be a power of two even if there is no Ruby. */
struct mc_process mc_process = {.heap_page_size = 1 << 16};

struct mw_settings mw_settings;
struct mw_range mw_allocator_extent;
_Atomic(const char *) mw_bypasses[MW_MAX_BYPASSES];
struct mw_vm mw_vm;
struct mw_interpreter mw_found_interpreter;
_Atomic bool mw_saw_other_ractors;
_Atomic(const char *) mw_reasons_off[MW_FEATURES];
_Atomic(const char *) mw_library_folders[MW_MAX_LIBRARY_FOLDERS];
struct mw_gc_stat mw_gc_stats[MW_MAX_GC_STATS];
_Atomic unsigned mw_gc_stat_count;
_Atomic uint32_t mw_last_major_gc;
_Atomic bool mw_gc_was_disabled;
struct mw_depths mw_depths;
_Atomic uint64_t mw_stacks_left_out;
_Atomic size_t mw_object_interval;
_Atomic(const char *) mw_object_problem;
_Atomic uint32_t mw_focus_generation;

struct mw_range mw_own_range(void)
{
    return mc_process.mwrap;
}

bool mw_allocator_is_glibc(void)
{
    return mc_process.uses_glibc;
}

uint32_t mw_gc_count(void)
{
    return mw_vm.generation;
}

/* A core is watched by no diagnosis, and has no container. */
bool mw_focus_is_on(void)
{
    return false;
}

size_t mw_sampler_least_interval(void)
{
    return 0;
}

void mw_cgroup_find(struct mw_cgroup *tightest)
{
    *tightest = (struct mw_cgroup){0};
}

uint64_t mw_cgroup_room(const struct mw_cgroup *cgroup, uint64_t enough)
{
    (void)cgroup;
    return enough;
}

struct mw_cgroup_use mw_cgroup_use(const struct mw_cgroup *cgroup)
{
    (void)cgroup;
    return (struct mw_cgroup_use){0};
}

struct mw_heap_usage *mw_heap_usage_take_pending(void)
{
    return NULL;
}

void mw_heap_usage_release(struct mw_heap_usage *heap)
{
    (void)heap;
}
