/* Ruby's GC: running it, and a copy of GC.stat for threads that may not call Ruby. */
#pragma once

#include "base/base.h"

enum { MW_MAX_GC_STATS = 64 };

struct mw_gc_stat {
    uintptr_t symbol;
    const char *name;
    _Atomic size_t value;
};

MW_SHARED struct mw_gc_stat mw_gc_stats[MW_MAX_GC_STATS];
MW_SHARED _Atomic unsigned mw_gc_stat_count;

/*
 * A block or object from before this generation has been through a major GC that is over, so it was
 * no garbage then. 0 if there has been none. As of the last refresh. With a GC that does not tell
 * of major ones, only those of mw_collect_garbage count.
 */
MW_SHARED _Atomic uint32_t mw_last_major_gc;

/* Whether the program had disabled the GC, as of the last mw_collect_garbage. */
MW_SHARED _Atomic bool mw_gc_was_disabled;

/* With the GVL, outside malloc. Only the first call allocates. */
void mw_gc_stats_refresh(void);

/*
 * With the GVL, before a GC. That scans its own frames, whose unwritten words are left from earlier
 * calls and would keep garbage alive.
 */
void mw_wipe_unused_stack(void);

/* With the GVL: a full GC. It leaves many extensions' objects to be freed by a postponed job. */
void mw_collect_garbage(bool even_if_disabled);

/*
 * The true GC count, for any thread. Outside Ruby's threads, mw_vm_generation misses each GC until
 * a Ruby thread next allocates or frees a block. So does this on a newer Ruby, whose count may be
 * that of the calling thread's Ractor.
 */
uint32_t mw_gc_count(void);

/* At boot, if MW_FEATURE_HEAP is on. Without it, the two below are always true. */
void mw_gc_state_init(void);

/* These need the GVL, and allocate nothing. A GC that has paused in a phase counts. */
bool mw_gc_is_under_way(void);
bool mw_gc_may_be_marking(void);
