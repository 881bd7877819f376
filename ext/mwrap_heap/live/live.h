/* Inspects this process's objects. It needs the GVL, and calls none of the program's methods. */
#pragma once

#include <ruby/ruby.h>
#include <stdbool.h>
#include <stdio.h>

/* Whether the object is a T_DATA whose rb_data_type_t has that name. */
bool mh_has_data_type(VALUE object, const char *name);

/* Whether this is the hidden Array in which Ruby keeps its symbols. The slot may be free. */
bool mh_is_symbol_table(VALUE slot);

/* Calls the method that `owner` defines, ignoring overrides. Pass Qundef for no argument. */
VALUE mh_bind_call(VALUE owner, const char *method, VALUE receiver, VALUE argument);

typedef void mh_name_visitor(ID name, VALUE value, void *argument);

/*
 * Whether it has so many instance variables that they are themselves what piles up. From 3.2, Ruby
 * visits them with a frame on the machine's stack for each.
 */
bool mh_has_many_variables(VALUE holder);

/* Visits a module's constants, even private ones, and any variables unless there are many. */
void mh_each_variable(VALUE holder, mh_name_visitor *visit, void *argument);

/* These return a flat Array of pairs: value, name, value, name. */
VALUE mh_globals_and_thread_locals(VALUE threads);
VALUE mh_captured_variables(VALUE proc);
VALUE mh_main_scripts_variables(void);

/* "path:line", or nil for a Proc that was made in C. */
VALUE mh_block_location(VALUE proc);

/*
 * Finds what keeps each of `targets` alive, and returns [kind of root, path] for each. Paths from
 * `first_roots` are preferred to those from Ruby's own roots, and those to paths from `last_roots`.
 * All three are Arrays, which do not themselves count as holders.
 */
VALUE mh_search(VALUE targets, VALUE first_roots, VALUE last_roots);

/*
 * A dump's NAME, DETAIL and VARIABLE lines. `ended` has threads, and `traces` keeps the enabled
 * TracePoints. The GC must be disabled.
 */
void mh_write_names(FILE *out, VALUE threads, st_table *ended, VALUE traces);
