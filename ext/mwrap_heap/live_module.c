/* Mwrap::Heap::Live: what Heap.why needs from C. It is not public. */
#include <ruby/version.h>

#include "extension.h"
#include "live.h"

struct question {
    VALUE about;
    VALUE answer;
};

static void match_value(ID name, VALUE value, void *argument)
{
    struct question *question = argument;

    if (value == question->about && NIL_P(question->answer))
        question->answer = ID2SYM(name);
}

static int match_pair(VALUE key, VALUE value, VALUE argument)
{
    struct question *question = (struct question *)argument;

    if (value != question->about && key != question->about)
        return ST_CONTINUE;
    question->answer = value == question->about ? rb_ary_new_from_values(1, &key) : Qtrue;
    return ST_STOP;
}

/* A variable's or a constant's Symbol, an index, [key] for a Hash's value, true for its key, or
 * nil. */
static VALUE place_in(VALUE self, VALUE holder, VALUE held)
{
    struct question question = {held, Qnil};

    (void)self;
    for (long i = 0; RB_TYPE_P(holder, T_ARRAY) && i < RARRAY_LEN(holder); i++) {
        if (RARRAY_AREF(holder, i) == held)
            return LONG2NUM(i);
    }
    if (RB_TYPE_P(holder, T_HASH))
        rb_hash_foreach(holder, match_pair, (VALUE)&question);
    mh_each_variable(holder, match_value, &question);
    return question.answer;
}

static void match_name(ID name, VALUE value, void *argument)
{
    struct question *question = argument;

    if (ID2SYM(name) == question->about)
        question->answer = value;
}

static VALUE value_in(VALUE self, VALUE holder, VALUE name)
{
    struct question question = {name, Qnil};

    (void)self;
    mh_each_variable(holder, match_name, &question);
    return question.answer;
}

static VALUE named_roots(VALUE self, VALUE threads)
{
    (void)self;
    Check_Type(threads, T_ARRAY);
    return mh_globals_and_thread_locals(threads);
}

static VALUE captured_by(VALUE self, VALUE proc)
{
    (void)self;
    return mh_captured_variables(proc);
}

static VALUE is_immediate(VALUE self, VALUE object)
{
    (void)self;
    return RB_SPECIAL_CONST_P(object) ? Qtrue : Qfalse;
}

static VALUE class_of(VALUE self, VALUE object)
{
    (void)self;
    return rb_obj_class(object);
}

/* The module whose singleton class this is, or nil. */
static VALUE attached_module(VALUE self, VALUE object)
{
    (void)self;
    if (!RB_TYPE_P(object, T_CLASS) || !RB_FL_TEST(object, RUBY_FL_SINGLETON))
        return Qnil;
#if RUBY_API_VERSION_CODE >= 30200
    VALUE attached = rb_class_attached_object(object);
#else
    VALUE attached = rb_attr_get(object, rb_intern("__attached__"));
#endif
    return RB_TYPE_P(attached, T_CLASS) || RB_TYPE_P(attached, T_MODULE) ? attached : Qnil;
}

void mh_define_live(VALUE heap)
{
    VALUE live = rb_define_module_under(heap, "Live");

    rb_define_singleton_method(live, "search", mh_search, 3);
    rb_define_singleton_method(live, "place_in", place_in, 2);
    rb_define_singleton_method(live, "value_in", value_in, 2);
    rb_define_singleton_method(live, "named_roots", named_roots, 1);
    rb_define_singleton_method(live, "captured_by", captured_by, 1);
    rb_define_singleton_method(live, "immediate?", is_immediate, 1);
    rb_define_singleton_method(live, "attached_module", attached_module, 1);
    rb_define_singleton_method(live, "class_of", class_of, 1);
}
