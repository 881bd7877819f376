/*
 * Samples Ruby's objects into the ledger. The program's run is cut into segments, at GCs, new heap
 * pages and every so many bytes of malloc. A coin is tossed for each segment, and only if it wins
 * is there a hook on new objects. A sample is weighted by the chances that it had.
 */
#pragma once

#include "vm/vm.h"

/*
 * These need the GVL, outside malloc. Starting may raise, if Ruby has not yet loaded its core, and
 * can then be tried again. `interval` is that of the option `objects`.
 */
void mw_sampler_start(size_t interval);
void mw_sampler_stop(void);
/* While every segment is watched, as during a focus. */
size_t mw_sampler_least_interval(void);
/* For Mwrap.measure: overrides the interval. Returns the last setting. */
bool mw_sampler_record_all(bool is_wanted);
/* Returns the objects made by the whole process, or 0 if they are not being sampled. */
uint64_t mw_sampler_begin_run(void);
/* From the postponed job: puts the last toss into effect. */
void mw_sampler_switch(void);

#define MW_RACTOR_PROBLEM "the program uses Ractors"

/* These are shared for the functions below, and so that snapshot/anchor.h can list them. */
MW_SHARED _Atomic size_t mw_object_interval;
MW_SHARED _Atomic(const char *) mw_object_problem;

/* The interval, or 0 if objects are not being sampled. For any thread, as is the next. */
static inline size_t mw_sampler_interval(void)
{
    return mw_vm_has_other_ractors() ? 0 : mw_object_interval;
}

/* Why they are not, although they were asked for, or NULL. */
static inline const char *mw_sampler_problem(void)
{
    return mw_object_interval && mw_vm_has_other_ractors() ? MW_RACTOR_PROBLEM : mw_object_problem;
}

/* From the munmap hook, outside mwrap, when Ruby has mapped a heap page. */
void mw_sampler_saw_page(void);

MW_SHARED MW_THREAD_LOCAL uint32_t mw_bytes_until_toss;

void mw_sampler_saw_blocks(size_t last_size);

/* From an allocation hook, after mw_enter. */
MW_INLINE void mw_sampler_count_block(size_t size)
{
    if (MW_LIKELY(size < mw_bytes_until_toss))
        mw_bytes_until_toss -= (uint32_t)size;
    else
        mw_sampler_saw_blocks(size);
}
