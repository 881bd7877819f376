/*
 * Puts the allocator calls of all threads in one order, and encodes them. May be used inside
 * malloc, and keeps errno. As in the ledger, record a free before the real call, and an allocation
 * after it.
 */
#pragma once

#include "trace/format.h"
#include "trace/serials.h"

MW_SHARED _Atomic bool mw_is_tracing;

/* Inside the first malloc. False when there is no memory. */
bool mw_recorder_start(void);

/*
 * Call from the constructor, in this order. Until the recorder is prepared, it buffers calls and
 * writes nothing.
 */
void mw_recorder_skip_own_calls(void);
void mw_recorder_prepare(void);

void mw_record_allocation(enum mw_event_kind kind, const void *block, size_t size,
                          size_t alignment);
void mw_record_free(const void *block);

/* `moved` is what the real realloc returned. */
struct mw_map_entry mw_record_realloc_begin(const void *block);
void mw_record_realloc_end(struct mw_map_entry old, const void *moved, size_t size);

/* For an allocator's own operator new, which may or may not have gone through malloc. */
void mw_record_new(const void *block, size_t size, size_t alignment);

void mw_recorder_flush(void);

/* Returns false if there is no trace, or if it ended early, which has then been reported. */
bool mw_recorder_finish(void);
