/*
 * The variables of the ledger's files. Each is for the file that defines it, and is here only so
 * that snapshot/anchor.h can list it, and the reader of cores can fill it.
 */
#pragma once

#include "base/address_map.h"
#include "ledger/index.h"
#include "ledger/lookup.h"
#include "ledger/sites.h"
#include "ledger/spikes.h"
#include "ledger/stacks.h"

/* sites.c */
enum { MW_PAGE_SITES = 4096 };

/* The second array is seldom written before a reset, and so takes no memory. */
struct mw_site_page {
    struct mw_site sites[MW_PAGE_SITES];
    struct mw_carried carried[MW_PAGE_SITES];
};

MW_SHARED struct mw_site_page *mw_site_pages[MW_MAX_SITES / MW_PAGE_SITES + 1];
MW_SHARED _Atomic uint32_t mw_end_of_sites;

/* stacks.c */
enum { MW_PAGE_PAIRS = 2048 };

struct mw_pairs {
    struct mw_lookup lookup;
    struct mw_lock lock;
    _Atomic uint32_t count;
    uint64_t *pages[MW_MAX_NODES / MW_PAGE_PAIRS + 1];
};

MW_SHARED struct mw_pairs mw_frames;
MW_SHARED struct mw_pairs mw_nodes;

/* index.c, shard.c, objects.c and loads.c */
MW_SHARED _Atomic(struct mw_leaf *) mw_newest_leaf;
MW_SHARED _Atomic unsigned mw_shard_moves;
MW_SHARED struct mw_buffer mw_object_samples;
MW_SHARED struct mw_address_map *mw_load_blocks;

/* peak.c */
struct mw_peak {
    _Alignas(64) _Atomic int64_t shared_live;
    _Atomic int64_t bytes;
    _Atomic uint64_t time;
};

MW_SHARED struct mw_peak mw_peak;

/* runs.c and run_shares.c */
struct mw_lane {
    struct mw_run *innermost;
    mw_stamp first; /* the outermost run's */
    mw_stamp last;
    uint16_t next_spare;
    uint8_t depth;
    uint8_t measures;
    bool has_wrapped; /* more runs were nested in the outermost than stamps can tell apart */
    int64_t until_sample;
    _Atomic uint64_t allocated;
    uint64_t objects_before; /* that the process had made, plus those that were charged */
};

struct mw_run_state {
    _Atomic uint32_t epoch;
    unsigned spare_lane;
    struct mw_run *spare_run;
    uint32_t runs_made;
    struct mw_address_map *blocks;
};

/* What one site holds in one run. */
struct mw_share {
    uint32_t site;
    uint32_t peak_number; /* as in peak.h */
    uint64_t at_peak;
    uint64_t live;    /* `settled`, and the part of `young` that counts */
    uint64_t settled; /* blocks, mappings, and objects that have survived a GC */
    uint64_t young;
};

MW_SHARED struct mw_lane mw_lanes[MW_MAX_LANES + 1];
MW_SHARED _Atomic unsigned mw_lanes_used;
MW_SHARED struct mw_run_state mw_run_state;

/* spikes.c */
struct mw_spike {
    struct mw_run_figures figures;
    size_t count;
    struct mw_run_holding holdings[MW_HOLDINGS_OF_A_SPIKE];
};

struct mw_tag_record {
    uint64_t count;
    uint64_t peak;
    uint64_t period; /* that `recent[0]` is of; `recent[1]` is of the one before */
    uint64_t recent[2];
};

MW_SHARED struct mw_spike mw_spikes[MW_SPIKES];
MW_SHARED size_t mw_spike_count;
MW_SHARED struct mw_tag_record mw_tag_records[MW_MAX_TAGS + 1];
MW_SHARED uint32_t mw_tag_records_end;
