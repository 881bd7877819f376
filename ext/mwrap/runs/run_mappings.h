/*
 * The mappings that open runs have made. The kernel makes their pages resident unseen, so they are
 * measured before a munmap, before a reading, and as a run ends. Suspend the hooks.
 */
#pragma once

#include "ledger/runs.h"

void mw_run_mapping_add(uintptr_t start, size_t size, uint32_t site, mw_stamp stamp);

/* Before munmap or mremap. Returns the stamp that the start had, or 0. */
mw_stamp mw_run_mappings_unmap(uintptr_t start, size_t size);

/* Those of one lane, or with 0, of all. */
void mw_run_mappings_measure(unsigned lane);

/* The resident bytes of a range, as far as the site still owns it. */
uint64_t mw_resident_for_site(uintptr_t start, uintptr_t end, uint32_t site);

enum { MW_MAX_RUN_MAPPINGS = 65536 };

struct mw_run_mapping {
    uintptr_t start;
    uintptr_t end;
    uint32_t site;
    mw_stamp stamp;
    uint64_t counted;
};

struct mw_run_mappings {
    struct mw_buffer all;
    _Atomic size_t count;
    uint32_t epoch;
};

/* It is shared only so that snapshot/anchor.h can list it. */
MW_SHARED struct mw_run_mappings mw_run_mappings;
