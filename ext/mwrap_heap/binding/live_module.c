/* Mwrap::Heap::Live, the internal module behind Mwrap::Heap.why. */
#include <ruby/encoding.h>
#include <ruby/version.h>

#include "../live/internals.h"
#include "../live/live.h"
#include "binding.h"

struct lookup {
    VALUE wanted;
    VALUE found;
};

static void match_value(ID name, VALUE value, void *argument)
{
    struct lookup *lookup = argument;

    if (value == lookup->wanted && NIL_P(lookup->found))
        lookup->found = ID2SYM(name);
}

static int match_pair(VALUE key, VALUE value, VALUE argument)
{
    struct lookup *lookup = (struct lookup *)argument;

    if (value != lookup->wanted && key != lookup->wanted)
        return ST_CONTINUE;
    lookup->found = value == lookup->wanted ? rb_ary_new_from_values(1, &key) : Qtrue;
    return ST_STOP;
}

/*
 * Where in `holder` is `held`? Returns the Symbol of a variable or constant, an Array's index,
 * [key] if it is a Hash's value, true if it is a Hash's key, or nil. False if it may be in one of
 * too many variables to look through.
 */
static VALUE place_in(RB_UNUSED_VAR(VALUE self), VALUE holder, VALUE held)
{
    struct lookup lookup = {held, Qnil};

    for (long i = 0; RB_TYPE_P(holder, T_ARRAY) && i < RARRAY_LEN(holder); i++) {
        if (RARRAY_AREF(holder, i) == held)
            return LONG2NUM(i);
    }
    if (RB_TYPE_P(holder, T_HASH))
        rb_hash_foreach(holder, match_pair, (VALUE)&lookup);
    mh_each_variable(holder, match_value, &lookup);
    return NIL_P(lookup.found) && mh_has_many_variables(holder) ? Qfalse : lookup.found;
}

static void match_name(ID name, VALUE value, void *argument)
{
    struct lookup *lookup = argument;

    if (ID2SYM(name) == lookup->wanted)
        lookup->found = value;
}

static VALUE value_in(RB_UNUSED_VAR(VALUE self), VALUE holder, VALUE name)
{
    struct lookup lookup = {name, Qnil};

    mh_each_variable(holder, match_name, &lookup);
    return lookup.found;
}

static VALUE search(RB_UNUSED_VAR(VALUE self), VALUE targets, VALUE first_roots, VALUE last_roots)
{
    return mh_search(targets, first_roots, last_roots);
}

static VALUE named_roots(RB_UNUSED_VAR(VALUE self), VALUE threads)
{
    Check_Type(threads, T_ARRAY);
    return mh_globals_and_thread_locals(threads);
}

static VALUE captured_by(RB_UNUSED_VAR(VALUE self), VALUE proc)
{
    return mh_captured_variables(proc);
}

static VALUE is_immediate(RB_UNUSED_VAR(VALUE self), VALUE object)
{
    return RB_SPECIAL_CONST_P(object) ? Qtrue : Qfalse;
}

/* The Symbol that has this very String as its name, or else the object. It makes no Symbol. */
static VALUE as_symbol(RB_UNUSED_VAR(VALUE self), VALUE object)
{
    if (!RB_TYPE_P(object, T_STRING) || rb_enc_str_coderange(object) == RUBY_ENC_CODERANGE_BROKEN)
        return object;

    VALUE name = object;
    VALUE symbol = rb_check_symbol(&name);

    return !NIL_P(symbol) && rb_sym2str(symbol) == object ? symbol : object;
}

/* A Symbol gets an ID when it is used as a name, and is never collected from then on. */
static VALUE is_lasting_symbol(RB_UNUSED_VAR(VALUE self), VALUE object)
{
    return RB_SYMBOL_P(object) && rb_check_id(&object) ? Qtrue : Qfalse;
}

static VALUE class_of(RB_UNUSED_VAR(VALUE self), VALUE object)
{
    return rb_obj_class(object);
}

/* The module whose singleton class this is, or nil. */
static VALUE attached_module(RB_UNUSED_VAR(VALUE self), VALUE object)
{
    if (!RB_TYPE_P(object, T_CLASS) || !RB_FL_TEST(object, RUBY_FL_SINGLETON))
        return Qnil;
#if RUBY_API_VERSION_CODE >= 30200
    VALUE attached = rb_class_attached_object(object);
#else
    VALUE attached = rb_attr_get(object, rb_intern("__attached__"));
#endif
    return RB_TYPE_P(attached, T_CLASS) || RB_TYPE_P(attached, T_MODULE) ? attached : Qnil;
}

/* It holds only until the next GC, which may compact. */
static VALUE address_of(RB_UNUSED_VAR(VALUE self), VALUE object)
{
    return ULL2NUM(object);
}

static int match_address(void *start, void *end, size_t slot_size, void *argument)
{
    struct lookup *lookup = argument;
    VALUE object = lookup->wanted;

    if (object < (VALUE)start || object >= (VALUE)end || (object - (VALUE)start) % slot_size)
        return 0;
    if (RBASIC(object)->flags && !rb_objspace_internal_object_p(object))
        lookup->found = object;
    return 1;
}

/* Nil unless it is the address of an object that a program may see. */
static VALUE object_at(RB_UNUSED_VAR(VALUE self), VALUE address)
{
    struct lookup lookup = {NUM2ULL(address), Qnil};

    rb_objspace_each_objects(match_address, &lookup);
    return lookup.found;
}

void mh_define_live(VALUE heap)
{
    VALUE live = rb_define_module_under(heap, "Live");

    rb_define_singleton_method(live, "search", search, 3);
    rb_define_singleton_method(live, "place_in", place_in, 2);
    rb_define_singleton_method(live, "value_in", value_in, 2);
    rb_define_singleton_method(live, "named_roots", named_roots, 1);
    rb_define_singleton_method(live, "captured_by", captured_by, 1);
    rb_define_singleton_method(live, "immediate?", is_immediate, 1);
    rb_define_singleton_method(live, "as_symbol", as_symbol, 1);
    rb_define_singleton_method(live, "lasting_symbol?", is_lasting_symbol, 1);
    rb_define_singleton_method(live, "attached_module", attached_module, 1);
    rb_define_singleton_method(live, "class_of", class_of, 1);
    rb_define_singleton_method(live, "address_of", address_of, 1);
    rb_define_singleton_method(live, "object_at", object_at, 1);
    mh_define_census(live);
}
