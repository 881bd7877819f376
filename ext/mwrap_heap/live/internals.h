/* What this extension relies on in Ruby that no public header declares. */
#ifndef MH_INTERNALS_H
#define MH_INTERNALS_H

#include <ruby/ruby.h>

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

/* The start of rb_const_entry_t, which the table from rb_mod_const_at points to. */
struct mh_constant {
    int flags;
    int line;
    VALUE value; /* Qundef until an autoload has run */
};

/* An IMEMO's type is in its first four user flags. Use the name: the numbers vary by version. */
static inline const char *mh_imemo_type(VALUE object)
{
    return rb_imemo_name((int)((RBASIC(object)->flags >> FL_USHIFT) & 15));
}

#endif
