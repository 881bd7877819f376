#include "answer.h"

#include "../file/contents.h"
#include "../file/output.h"
#include "../plain/heaps.h"
#include "../stand_ins/process.h"
#include "../tracked/import.h"
#include "core_facts.h"
#include "core_scan.h"
#include "ledger/ledger.h"
#include "snapshot/snapshot.h"

/* A ledger that lacks blocks will not do for a scan, but glibc's heap has them all. */
static const char *why_heap_is_better(void)
{
    const char *reason =
        mw_sample_interval       ? "tracking was sampled, so the ledger lacks most blocks"
        : mw_tracking.began_late ? "tracking began late, so the ledger lacks older blocks"
                                 : NULL;

    if (!reason || !mc_process.uses_glibc || mw_why_off(MW_FEATURE_SCAN))
        return NULL;
    mw_sample_interval = 0;
    mw_tracking.began_late = false;
    return reason;
}

void mc_answer(int descriptor, uint64_t size, uint64_t time, enum mc_question question)
{
    struct mw_buffer result = {0};
    unsigned unsettled_threads = 0;

    mc_core_open(descriptor, size, time);
    mc_find_filled_pages();
    mw_ledger_init();
    mc_no_ledger = mc_find_ledger();
    if (!mc_no_ledger) {
        mc_import_own_memory();
        mc_import_process();
        mc_no_ledger = question >= MC_SCAN ? why_heap_is_better() : NULL;
    }
    if (mc_no_ledger && question == MC_LEDGER)
        mc_fail(
            "%s, so there are no lines to report. `mwrap memory` and `mwrap leaks` can read such "
            "a core, if the allocator was glibc's",
            mc_no_ledger);
    if (mc_no_ledger) {
        mc_read_glibc(mc_no_ledger);
        unsettled_threads = mc_glibc.busy_arenas;
    } else {
        mc_import_sites();
        mc_import_mappings();
        mc_import_samples();
        unsettled_threads = mc_import_blocks();
        mc_import_runs();
    }
    if (question >= MC_SCAN)
        mc_scan(&result, unsettled_threads, question == MC_PEEK);
    else
        mw_snapshot_encode_measured(&result, "core",
                                    mc_no_ledger ? &(struct mw_heap_usage){mc_glibc.used_slot_bytes}
                                                 : NULL);
    mc_finish(&result);
}
