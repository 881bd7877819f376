/* Looking at this process's own objects, with the GVL. None of the program's methods is called. */
#ifndef MH_LIVE_H
#define MH_LIVE_H

#include <ruby/ruby.h>
#include <stdbool.h>

/* Exported by libruby, but in no public header. */
void rb_objspace_reachable_objects_from(VALUE object, void (*visit)(VALUE, void *), void *argument);
void rb_objspace_reachable_objects_from_root(void (*visit)(const char *kind, VALUE, void *),
                                             void *argument);
void rb_objspace_each_objects(int (*visit)(void *start, void *end, size_t stride, void *argument),
                              void *argument);
int rb_objspace_internal_object_p(VALUE object);
const char *rb_objspace_data_type_name(VALUE object);
const char *rb_imemo_name(int type);
const void *rb_proc_get_iseq(VALUE proc, int *is_proc);

/* Whether the object wraps a C structure of that name. */
bool mh_wraps(VALUE object, const char *name);

/* Calls a method as `owner` defines it, whatever the receiver's class says. Qundef for no argument.
 */
VALUE mh_call(VALUE owner, const char *method, VALUE receiver, VALUE argument);

typedef void mh_name_visitor(ID name, VALUE value, void *argument);

/* Instance variables, and of a module its class variables and its constants, even private ones. */
void mh_each_variable(VALUE holder, mh_name_visitor *visit, void *argument);

/* These return an Array of values, each followed by its name. */
VALUE mh_globals_and_thread_locals(VALUE threads);
VALUE mh_captured_variables(VALUE proc);

/* Mwrap::Heap::Live.search. */
VALUE mh_search(VALUE self, VALUE targets, VALUE first_roots, VALUE last_roots);

#endif
