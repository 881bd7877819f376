/* What this extension relies on in Ruby that no public header declares. */
#pragma once

#include <ruby/ruby.h>

#include "vm/layout.h"

/* libruby exports these. */
void rb_objspace_reachable_objects_from(VALUE object, void (*visit)(VALUE, void *), void *argument);
void rb_objspace_reachable_objects_from_root(void (*visit)(const char *kind, VALUE, void *),
                                             void *argument);
void rb_objspace_each_objects(int (*visit)(void *start, void *end, size_t stride, void *argument),
                              void *argument);
int rb_objspace_internal_object_p(VALUE object);
const char *rb_objspace_data_type_name(VALUE object);
const char *rb_imemo_name(int type);
const void *rb_proc_get_iseq(VALUE proc, int *is_proc);

/* Dumps must be readable on a Ruby that lacks these. With MW_FEATURE_HEAP off, none is called. */
#pragma weak rb_imemo_name
#pragma weak rb_objspace_data_type_name
#pragma weak rb_objspace_each_objects
#pragma weak rb_objspace_internal_object_p
#pragma weak rb_objspace_reachable_objects_from
#pragma weak rb_objspace_reachable_objects_from_root
#pragma weak rb_proc_get_iseq

/* By name, because the numbers vary by version. */
static inline const char *mh_imemo_type(VALUE object)
{
    return rb_imemo_name(MW_IMEMO_KIND(object));
}
