/* Writes what ObjectSpace.dump_all does not say: what holds an object, and where a block is. */
#include <stdio.h>

#include "internals.h"
#include "live.h"

/*
 * Variables are named for at most this many Procs of a block, or copies of a class. With more,
 * those are themselves what piles up, and whatever holds them is the better answer.
 */
enum { MOST_NAMED_COPIES = 4 };

/* To name every instance variable would double the length of a dump. */
enum { LEAST_NAMED_ENTRIES = 32, LEAST_NAMED_BYTES = 64 * 1024 };

struct walk {
    FILE *out;
    VALUE modules;
    VALUE procs;
    VALUE of_fibers; /* values and names, in turn */
    VALUE module;
    VALUE module_name;
    VALUE object;
    st_table *large; /* the values that have a VARIABLE line */
    st_table *ended;
};

static bool is_module(VALUE object)
{
    return RB_TYPE_P(object, T_CLASS) || RB_TYPE_P(object, T_MODULE);
}

static void write_line(FILE *out, const char *type, VALUE object, VALUE name)
{
    fprintf(out, "{\"type\":\"%s\", \"object\":\"0x%lx\", \"name\":\"", type,
            (unsigned long)object);
    for (long i = 0; i < RSTRING_LEN(name); i++) {
        unsigned char byte = (unsigned char)RSTRING_PTR(name)[i];

        putc_unlocked(byte < ' ' || byte == '"' || byte == '\\' ? '?' : byte, out);
    }
    fputs("\"}\n", out);
}

static void write_name(FILE *out, VALUE object, VALUE name)
{
    if (!RB_SPECIAL_CONST_P(object) && !is_module(object))
        write_line(out, "NAME", object, name);
}

static void write_each(FILE *out, VALUE named)
{
    for (long i = 0; i < RARRAY_LEN(named); i += 2)
        write_name(out, RARRAY_AREF(named, i), RARRAY_AREF(named, i + 1));
}

static void write_variable(ID id, VALUE value, void *argument)
{
    const struct walk *walk = argument;
    bool is_constant = rb_is_const_id(id);
    VALUE own = rb_id2str(id);
    VALUE name = rb_str_new(NULL, 0);

    /* TOPLEVEL_BINDING would be named as the holder of variables that a closure captures. */
    if (!own || (walk->module == rb_cObject && id == rb_intern("TOPLEVEL_BINDING")))
        return;
    if (!is_constant || walk->module != rb_cObject) {
        rb_str_cat(name, RSTRING_PTR(walk->module_name), RSTRING_LEN(walk->module_name));
        rb_str_cat_cstr(name, is_constant ? "::" : "");
    }
    write_name(walk->out, value, rb_str_cat(name, RSTRING_PTR(own), RSTRING_LEN(own)));
}

static long count_of(VALUE counts, VALUE key)
{
    return FIX2LONG(rb_hash_lookup2(counts, key, INT2FIX(0)));
}

static void add_one(VALUE counts, VALUE key)
{
    rb_hash_aset(counts, key, LONG2FIX(count_of(counts, key) + 1));
}

static void note_constant(ID id, VALUE value, void *in_constants)
{
    if (rb_is_const_id(id) && is_module(value))
        st_insert(in_constants, value, 0);
}

/* `in_constants` grows during this, and st_foreach then visits the new entries too. */
static int follow_constants(st_data_t module, st_data_t unused, st_data_t in_constants)
{
    (void)unused;
    mh_each_variable(module, note_constant, (void *)in_constants);
    return ST_CONTINUE;
}

/* A class keeps its name when it is reloaded, but that name then holds only the newest copy. */
static void write_modules(struct walk *walk)
{
    st_table *in_constants = st_init_numtable();
    VALUE counts = rb_hash_new();

    st_insert(in_constants, rb_cObject, 0);
    st_foreach(in_constants, follow_constants, (st_data_t)in_constants);
    for (long i = 0; i < RARRAY_LEN(walk->modules); i++)
        add_one(counts, rb_mod_name(RARRAY_AREF(walk->modules, i)));
    for (long i = 0; i < RARRAY_LEN(walk->modules); i++) {
        walk->module = RARRAY_AREF(walk->modules, i);
        walk->module_name = rb_mod_name(walk->module);
        if (NIL_P(walk->module_name))
            continue;

        long copies =
            st_lookup(in_constants, walk->module, NULL) ? 1 : count_of(counts, walk->module_name);

        if (copies > 1)
            write_line(walk->out, "DETAIL", walk->module, rb_str_new_cstr("in no constant"));
        if (copies <= MOST_NAMED_COPIES)
            mh_each_variable(walk->module, write_variable, walk);
    }
}

static bool is_large(VALUE value)
{
    return (RB_TYPE_P(value, T_ARRAY) && RARRAY_LEN(value) >= LEAST_NAMED_ENTRIES) ||
           (RB_TYPE_P(value, T_HASH) && RHASH_SIZE(value) >= LEAST_NAMED_ENTRIES) ||
           (RB_TYPE_P(value, T_STRING) && RSTRING_LEN(value) >= LEAST_NAMED_BYTES);
}

static void write_instance_variable(ID id, VALUE value, void *argument)
{
    const struct walk *walk = argument;

    if (!is_large(value) || !rb_id2name(id) || st_is_member(walk->large, value))
        return;

    VALUE owner = rb_mod_name(rb_obj_class(walk->object));

    if (NIL_P(owner))
        return;
    st_insert(walk->large, value, 0);
    write_line(walk->out, "VARIABLE", value,
               rb_str_cat_cstr(rb_str_new(RSTRING_PTR(owner), RSTRING_LEN(owner)), rb_id2name(id)));
}

static void note_fibers_variable(ID id, VALUE value, void *argument)
{
    const struct walk *walk = argument;

    if (is_large(value) && rb_id2str(id))
        rb_ary_push(rb_ary_push(walk->of_fibers, value), rb_id2str(id));
}

/* A name would hide the holder of fibers that pile up, and an object that has the value too. */
static void write_fibers_variables(const struct walk *walk, long threads)
{
    VALUE counts = rb_hash_new();

    for (long i = 0; i < RARRAY_LEN(walk->of_fibers); i += 2)
        add_one(counts, RARRAY_AREF(walk->of_fibers, i + 1));
    for (long i = 0; i < RARRAY_LEN(walk->of_fibers); i += 2) {
        VALUE value = RARRAY_AREF(walk->of_fibers, i);
        VALUE name = RARRAY_AREF(walk->of_fibers, i + 1);

        if (count_of(counts, name) <= threads + MOST_NAMED_COPIES &&
            !st_is_member(walk->large, value))
            write_name(walk->out, value, rb_str_plus(rb_str_new_cstr("Fiber"), name));
    }
}

static int visit_page(void *start, void *end, size_t slot_size, void *argument)
{
    struct walk *walk = argument;

    for (VALUE object = (VALUE)start; object < (VALUE)end; object += slot_size) {
        if (mh_is_symbol_table(object))
            write_name(walk->out, object, rb_str_new_cstr("Ruby's table of symbols"));
        if (!RBASIC(object)->flags || rb_objspace_internal_object_p(object))
            continue;
        if (is_module(object)) {
            rb_ary_push(walk->modules, object);
        } else if (mh_has_data_type(object, "fiber")) {
            mh_each_variable(object, note_fibers_variable, walk);
        } else if (RB_TYPE_P(object, T_OBJECT)) {
            walk->object = object;
            mh_each_variable(object, write_instance_variable, walk);
        } else if (mh_has_data_type(object, "proc")) {
            rb_ary_push(walk->procs, object);
        } else if (mh_has_data_type(object, "VM/thread") && st_lookup(walk->ended, object, NULL)) {
            write_line(walk->out, "DETAIL", object, rb_str_new_cstr("ended, and keeps its value"));
        }
    }
    return 0;
}

/* `known` has the text for each block, by its iseq. Nil for a Proc that was made in C. */
static VALUE block_text(VALUE proc, st_table *known)
{
    st_data_t block = (st_data_t)rb_proc_get_iseq(proc, NULL);
    st_data_t text;

    if (!st_lookup(known, block, &text)) {
        VALUE location = block ? mh_block_location(proc) : Qnil;

        text = NIL_P(location) ? Qnil : rb_str_plus(rb_str_new_cstr("the block at "), location);
        st_insert(known, block, text);
    }
    return text;
}

/* Procs are counted by location, because a file that is loaded again has new blocks. */
static void write_procs(FILE *out, VALUE procs)
{
    st_table *known = st_init_numtable();
    VALUE counts = rb_hash_new();

    for (long i = 0; i < RARRAY_LEN(procs); i++)
        add_one(counts, block_text(RARRAY_AREF(procs, i), known));
    for (long i = 0; i < RARRAY_LEN(procs); i++) {
        VALUE proc = RARRAY_AREF(procs, i);
        VALUE text = block_text(proc, known);

        if (NIL_P(text))
            continue;
        write_line(out, "DETAIL", proc, text);
        if (count_of(counts, text) <= MOST_NAMED_COPIES)
            write_each(out, mh_captured_variables(proc));
    }
}

void mh_write_names(FILE *out, VALUE threads, st_table *ended, VALUE traces)
{
    struct walk walk = {
        out, rb_ary_new(), rb_ary_new(), rb_ary_new(), .large = st_init_numtable(), .ended = ended};

    rb_objspace_each_objects(visit_page, &walk);
    write_name(out, traces, rb_str_new_cstr("Ruby's list of enabled TracePoints"));
    write_modules(&walk);
    write_each(out, mh_globals_and_thread_locals(threads));
    write_procs(out, walk.procs);
    write_each(out, mh_main_scripts_variables());
    write_fibers_variables(&walk, RARRAY_LEN(threads));
}
