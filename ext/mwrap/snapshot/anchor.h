/*
 * What makes the ledger findable in a core: one structure in mwrap.so's static data, with the
 * address of each variable that a snapshot rests on. The loader fills it, and no code uses it.
 */
#pragma once

#include "base/guard.h"
#include "base/mappings.h"
#include "base/memory.h"
#include "base/next.h"
#include "base/settings.h"
#include "ledger/objects.h"
#include "ledger/peak.h"
#include "ledger/sampling.h"
#include "ledger/state.h"
#include "locate/locate.h"
#include "objects/sampler.h"
#include "runs/run_mappings.h"
#include "vm/features.h"
#include "vm/gc.h"
#include "vm/library_folders.h"
#include "vm/vm.h"

#define MW_ANCHOR_MAGIC "mwrap's ledger 1"

/* Two builds with this number have the same sources, and the same node from liburcu. */
#define MW_BUILD ((uint64_t)sizeof(struct mw_intern_node) << 32 | MW_SOURCE_SUM)

/* clang-format off */
#define MW_ANCHORED(X) \
    X(mw_settings) X(mw_tracking) X(mw_fork_epoch) X(mw_bytes_in_use) X(mw_mapping_head) \
    X(mw_mapping_was_dropped) X(mw_allocator_extent) X(mw_bypasses) X(mw_files) X(mw_labels) \
    X(mw_tags) X(mw_site_pages) X(mw_end_of_sites) X(mw_frames) X(mw_nodes) X(mw_newest_leaf) \
    X(mw_shards) X(mw_shard_moves) X(mw_peak) X(mw_peaks_so_far) X(mw_sample_interval) \
    X(mw_object_samples) X(mw_objects_lost) X(mw_object_heap_bytes) X(mw_load_blocks) \
    X(mw_lanes) X(mw_lanes_used) X(mw_run_state) X(mw_runs_left_out) X(mw_run_mappings) \
    X(mw_spikes) X(mw_spike_count) X(mw_tag_records) X(mw_tag_records_end) X(mw_vm) \
    X(mw_found_interpreter) X(mw_saw_other_ractors) X(mw_reasons_off) X(mw_library_folders) \
    X(mw_gc_stats) X(mw_gc_stat_count) X(mw_last_major_gc) X(mw_depths) X(mw_stacks_left_out) \
    X(mw_object_interval) X(mw_object_problem)
/* clang-format on */

/* Every release keeps this part as it is, so that it can name the others. */
struct mw_anchor_head {
    char magic[24];
    const void *self;
    uint64_t build;
    char version[32];
};

#define MW_ANCHOR_FIELD(name) const void *name;

struct mw_anchor {
    struct mw_anchor_head head;
    size_t heap_page_size;
    const void *own_start;
    const void *own_end;
    const char *(*in_glibc)(void);
    void *const *break_end;
    MW_ANCHORED(MW_ANCHOR_FIELD)
};
