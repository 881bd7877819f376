/* What the Ruby methods share. They run with the GVL, and hold no ledger lock while Ruby runs. */
#pragma once

#include "base/quantity.h"
#include "ledger/tally.h"
#include "vm/ruby_api.h"

void mw_define_ledger_methods(VALUE mwrap);
void mw_define_source_location(VALUE mwrap);
void mw_define_heap_page_body(VALUE mwrap);
VALUE mw_define_native(VALUE mwrap);
void mw_define_scopes(VALUE mwrap, VALUE native);
void mw_define_runs(VALUE mwrap, VALUE native);
void mw_define_inspection(VALUE native);
void mw_define_tools(VALUE native);

VALUE mw_yield_nothing(VALUE unused);

/* Runs `body` with the calling fiber's allocations untracked. */
VALUE mw_quietly(VALUE (*body)(VALUE), VALUE argument);

/* Lets the program's other threads run meanwhile, and the scheduler's tasks unless it is nil. */
void mw_pause(VALUE scheduler, long microseconds);
VALUE mw_scheduler_for_pauses(void);

struct mw_tally mw_read_tally(uint32_t site);

static inline struct mw_slice mw_slice_of(VALUE string)
{
    return (struct mw_slice){RSTRING_PTR(string), (size_t)RSTRING_LEN(string)};
}

/* A frozen String: UTF-8, or binary if it is not valid as that. */
VALUE mw_location_string(uint32_t site);

/*
 * Calls `copy` with more and more room until its items fit, and returns them in a String. The GC
 * then owns the memory, so nothing leaks if a Ruby block breaks out of the loop over the items.
 */
typedef size_t mw_copier(void *items, size_t room, const void *argument);
VALUE mw_copy_out(mw_copier *copy, const void *argument, size_t item_size, size_t expected);

void mw_hash_set(VALUE hash, const char *key, VALUE value);
