/* Finds the variables and constants that hold objects. */
#include <ruby/encoding.h>
#include <string.h>

#include "internals.h"
#include "live.h"

struct visit {
    mh_name_visitor *visit;
    void *argument;
};

struct owner {
    VALUE named;
    const char *name;
};

bool mh_has_data_type(VALUE object, const char *name)
{
    const char *own = RB_TYPE_P(object, T_DATA) ? rb_objspace_data_type_name(object) : NULL;

    return own && strcmp(own, name) == 0;
}

static bool is_hidden_array(VALUE object)
{
    return RB_TYPE_P(object, T_ARRAY) && !RBASIC_CLASS(object) && RARRAY_LEN(object) > 1;
}

/* It lists pieces, and each piece has names and their Symbols in turn. */
bool mh_is_symbol_table(VALUE slot)
{
    VALUE piece = is_hidden_array(slot) ? RARRAY_AREF(slot, 0) : Qnil;
    VALUE last = is_hidden_array(piece) ? RARRAY_AREF(piece, RARRAY_LEN(piece) - 1) : Qnil;

    return RB_STATIC_SYM_P(last) && rb_sym2str(last) == RARRAY_AREF(piece, RARRAY_LEN(piece) - 2);
}

VALUE mh_bind_call(VALUE owner, const char *method, VALUE receiver, VALUE argument)
{
    VALUE unbound = rb_funcall(owner, rb_intern("instance_method"), 1, ID2SYM(rb_intern(method)));

    return rb_funcallv(unbound, rb_intern("bind_call"), argument == Qundef ? 1 : 2,
                       (VALUE[]){receiver, argument});
}

static int visit_variable(ID name, VALUE value, st_data_t argument)
{
    const struct visit *visit = (const struct visit *)argument;

    if (rb_is_instance_id(name) || rb_is_class_id(name))
        visit->visit(name, value, visit->argument);
    return ST_CONTINUE;
}

/* Reads the entry directly. rb_const_get could run an autoload, or print a deprecation warning. */
static int visit_constant(st_data_t name, st_data_t entry, st_data_t argument)
{
    const struct visit *visit = (const struct visit *)argument;
    const struct mw_constant *constant = (const void *)entry;

    if (constant->value != Qundef)
        visit->visit(name, constant->value, visit->argument);
    return ST_CONTINUE;
}

bool mh_has_many_variables(VALUE holder)
{
    enum { MOST_VARIABLES = 1000 };

    return rb_ivar_count(holder) > MOST_VARIABLES;
}

void mh_each_variable(VALUE holder, mh_name_visitor *visitor, void *argument)
{
    struct visit visit = {visitor, argument};

    if (RB_TYPE_P(holder, T_CLASS) || RB_TYPE_P(holder, T_MODULE)) {
        st_table *constants = rb_mod_const_at(holder, NULL);

        st_foreach(constants, visit_constant, (st_data_t)&visit);
        st_free_table(constants);
    }
    if (!mh_has_many_variables(holder))
        rb_ivar_foreach(holder, visit_variable, (st_data_t)&visit);
}

static void add_named(VALUE named, VALUE value, VALUE name)
{
    if (!RB_SPECIAL_CONST_P(value))
        rb_ary_cat(named, (VALUE[]){value, rb_enc_associate(name, rb_utf8_encoding())}, 2);
}

/*
 * Leaves out Ruby's punctuation globals, $FILENAME, which opens a file when it is read, and
 * $ERROR_POSITION, which calls a method.
 */
static bool may_read_global(VALUE name)
{
    const char *text = StringValueCStr(name);

    return (rb_isalpha(text[1]) || (text[1] == '_' && text[2])) && rb_enc_str_asciionly_p(name) &&
           strcmp(text, "$FILENAME") != 0 && strcmp(text, "$ERROR_POSITION") != 0;
}

static VALUE add_globals(VALUE named)
{
    VALUE names = rb_f_global_variables();

    for (long i = 0; i < RARRAY_LEN(names); i++) {
        VALUE name = rb_str_dup(rb_sym2str(RARRAY_AREF(names, i)));

        if (may_read_global(name))
            add_named(named, rb_gv_get(StringValueCStr(name)), name);
    }
    return named;
}

static VALUE set_verbose(VALUE verbose)
{
    return ruby_verbose = verbose;
}

static VALUE concat(VALUE start, const char *before, VALUE middle, const char *after)
{
    VALUE text = rb_str_new(RSTRING_PTR(start), RSTRING_LEN(start));

    rb_str_cat_cstr(text, before);
    rb_str_cat(text, RSTRING_PTR(middle), RSTRING_LEN(middle));
    RB_GC_GUARD(start);
    RB_GC_GUARD(middle);
    return rb_str_cat_cstr(text, after);
}

static void add_variable(ID name, VALUE value, void *argument)
{
    const struct owner *owner = argument;

    add_named(owner->named, value, concat(rb_str_new_cstr(owner->name), "", rb_id2str(name), ""));
}

static void add_thread_locals(VALUE named, VALUE thread)
{
    VALUE name = mh_bind_call(rb_cThread, "name", thread, Qundef);
    VALUE keys = mh_bind_call(rb_cThread, "keys", thread, Qundef);
    VALUE variables = mh_bind_call(rb_cThread, "thread_variables", thread, Qundef);
    VALUE start = rb_str_new_cstr("Thread.current");
    VALUE end = NIL_P(name) ? rb_str_new(NULL, 0)
                            : concat(rb_str_new_cstr(" "), "(in the thread ", name, ")");

    mh_each_variable(thread, add_variable, &(struct owner){named, "Thread"});
    for (long i = 0; i < RARRAY_LEN(keys); i++) {
        VALUE key = RARRAY_AREF(keys, i);

        add_named(named, rb_thread_local_aref(thread, rb_sym2id(key)),
                  concat(concat(start, "[:", rb_sym2str(key), "]"), "", end, ""));
    }
    for (long i = 0; i < RARRAY_LEN(variables); i++) {
        VALUE key = RARRAY_AREF(variables, i);

        add_named(
            named, mh_bind_call(rb_cThread, "thread_variable_get", thread, key),
            concat(concat(start, ".thread_variable_get(:", rb_sym2str(key), ")"), "", end, ""));
    }
}

VALUE mh_globals_and_thread_locals(VALUE threads)
{
    VALUE named = rb_ary_new();
    VALUE verbose = ruby_verbose;
    VALUE top = rb_const_get(rb_cObject, rb_intern("TOPLEVEL_BINDING"));

    set_verbose(Qnil);
    rb_ensure(add_globals, named, set_verbose, verbose);
    mh_each_variable(mh_bind_call(rb_cBinding, "receiver", top, Qundef), add_variable,
                     &(struct owner){named, "main"});
    mh_each_variable(rb_fiber_current(), add_variable, &(struct owner){named, "Fiber"});
    for (long i = 0; i < RARRAY_LEN(threads); i++)
        add_thread_locals(named, RARRAY_AREF(threads, i));
    return named;
}

VALUE mh_block_location(VALUE proc)
{
    VALUE location = mh_bind_call(rb_cProc, "source_location", proc, Qundef);

    if (NIL_P(location))
        return Qnil;
    return concat(rb_ary_entry(location, 0), ":", rb_fix2str(rb_ary_entry(location, 1), 10), "");
}

/* Each is named by its own name, `before`, `owner` and a closing parenthesis. */
static VALUE local_variables(VALUE binding, const char *before, VALUE owner)
{
    VALUE named = rb_ary_new();
    VALUE names = mh_bind_call(rb_cBinding, "local_variables", binding, Qundef);

    for (long i = 0; i < RARRAY_LEN(names); i++) {
        VALUE name = RARRAY_AREF(names, i);

        add_named(named, mh_bind_call(rb_cBinding, "local_variable_get", binding, name),
                  concat(rb_sym2str(name), before, owner, ")"));
    }
    return named;
}

VALUE mh_main_scripts_variables(void)
{
    return local_variables(rb_const_get(rb_cObject, rb_intern("TOPLEVEL_BINDING")),
                           " (a local variable of ", rb_str_new_cstr("the main script"));
}

static VALUE captured_variables(VALUE proc)
{
    VALUE location = mh_block_location(proc);

    if (NIL_P(location))
        return rb_ary_new();
    return local_variables(mh_bind_call(rb_cProc, "binding", proc, Qundef),
                           " (captured by the block at ", location);
}

static VALUE no_variables(VALUE proc, VALUE error)
{
    (void)proc, (void)error;
    return rb_ary_new();
}

/* Rescues, because a Proc that was made in C or isolated for a Ractor has no binding. */
VALUE mh_captured_variables(VALUE proc)
{
    return rb_rescue2(captured_variables, proc, no_variables, proc, rb_eArgError, rb_eNameError,
                      (VALUE)0);
}
