/* The walks over all objects that a check makes. */
#include "../base/tables.h"
#include "binding.h"

enum { RECENT_CLASSES = 64 };

/* It lives on the stack, where the GC finds the classes and pins them. */
struct census {
    VALUE counts;
    struct recent {
        VALUE class;
        long count; /* not yet in `counts` */
    } recent[RECENT_CLASSES];
};

static void each_object(rb_block_call_func_t visit, VALUE argument)
{
    rb_block_call(rb_path2class("ObjectSpace"), rb_intern("each_object"), 0, NULL, visit, argument);
}

static void flush(VALUE counts, struct recent *recent)
{
    if (recent->count) {
        long before = FIX2LONG(rb_hash_lookup2(counts, recent->class, INT2FIX(0)));

        rb_hash_aset(counts, recent->class, LONG2FIX(before + recent->count));
    }
    recent->count = 0;
}

static VALUE count_object(RB_BLOCK_CALL_FUNC_ARGLIST(object, argument))
{
    struct census *census = (struct census *)argument;
    VALUE class = rb_obj_class(object);
    struct recent *recent = &census->recent[mh_mix(0, class) % RECENT_CLASSES];

    (void)argc, (void)argv, (void)blockarg;
    if (recent->class != class)
        flush(census->counts, recent);
    recent->class = class;
    recent->count++;
    return Qnil;
}

/* { class => the number of its objects }. It needs none of Ruby's private functions. */
static VALUE count_by_class(RB_UNUSED_VAR(VALUE self))
{
    struct census census = {rb_funcall(rb_hash_new(), rb_intern("compare_by_identity"), 0)};

    each_object(count_object, (VALUE)&census);
    for (size_t i = 0; i < RECENT_CLASSES; i++)
        flush(census.counts, &census.recent[i]);
    return census.counts;
}

struct traced {
    VALUE object_space;
    VALUE objects;
};

static VALUE add_if_traced(RB_BLOCK_CALL_FUNC_ARGLIST(object, argument))
{
    const struct traced *traced = (const struct traced *)argument;

    (void)argc, (void)argv, (void)blockarg;
    if (RTEST(rb_funcallv(traced->object_space, rb_intern("allocation_generation"), 1, &object)))
        rb_ary_push(traced->objects, object);
    return Qnil;
}

/* The objects that Ruby's allocation tracing has a record of. */
static VALUE traced_objects(RB_UNUSED_VAR(VALUE self))
{
    struct traced traced = {rb_path2class("ObjectSpace"), rb_ary_new()};

    each_object(add_if_traced, (VALUE)&traced);
    return traced.objects;
}

void mh_define_census(VALUE live)
{
    rb_define_singleton_method(live, "count_by_class", count_by_class, 0);
    rb_define_singleton_method(live, "traced_objects", traced_objects, 0);
}
