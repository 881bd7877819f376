/* What ObjectSpace.dump_all leaves out: which variable or constant an object is in. */
#include "live.h"
#include "live_dump.h"

/* A block with more instances is itself what piles up, and its holder says more than its variables.
 */
enum { MOST_INSTANCES = 4 };

struct walk {
    FILE *out;
    VALUE modules;
    VALUE procs;
    st_table *instances; /* by a block's code */
    VALUE module;
    VALUE module_name;
};

static bool is_module(VALUE object)
{
    return RB_TYPE_P(object, T_CLASS) || RB_TYPE_P(object, T_MODULE);
}

static void write_name(FILE *out, VALUE object, VALUE name)
{
    if (RB_SPECIAL_CONST_P(object) || is_module(object))
        return;
    fprintf(out, "{\"type\":\"NAME\", \"object\":\"0x%lx\", \"name\":\"", (unsigned long)object);
    for (long i = 0; i < RSTRING_LEN(name); i++) {
        unsigned char byte = (unsigned char)RSTRING_PTR(name)[i];

        putc_unlocked(byte < ' ' || byte == '"' || byte == '\\' ? '?' : byte, out);
    }
    fputs("\"}\n", out);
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

    /* Its variables are the caller's, and would hide a closure that holds them. */
    if (!own || (walk->module == rb_cObject && id == rb_intern("TOPLEVEL_BINDING")))
        return;
    if (!is_constant || walk->module != rb_cObject) {
        rb_str_cat(name, RSTRING_PTR(walk->module_name), RSTRING_LEN(walk->module_name));
        rb_str_cat_cstr(name, is_constant ? "::" : "");
    }
    write_name(walk->out, value, rb_str_cat(name, RSTRING_PTR(own), RSTRING_LEN(own)));
}

static st_data_t instances_of(const struct walk *walk, VALUE proc)
{
    st_data_t count = 0;

    st_lookup(walk->instances, (st_data_t)rb_proc_get_iseq(proc, NULL), &count);
    return count;
}

static int sort_page(void *start, void *end, size_t slot_size, void *argument)
{
    struct walk *walk = argument;

    for (VALUE object = (VALUE)start; object < (VALUE)end; object += slot_size) {
        if (!RBASIC(object)->flags || rb_objspace_internal_object_p(object))
            continue;
        if (is_module(object)) {
            rb_ary_push(walk->modules, object);
        } else if (mh_wraps(object, "proc")) {
            st_insert(walk->instances, (st_data_t)rb_proc_get_iseq(object, NULL),
                      instances_of(walk, object) + 1);
            rb_ary_push(walk->procs, object);
        }
    }
    return 0;
}

void mh_write_names(FILE *out, VALUE threads)
{
    struct walk walk = {out, rb_ary_new(), rb_ary_new(), st_init_numtable()};

    rb_objspace_each_objects(sort_page, &walk);
    for (long i = 0; i < RARRAY_LEN(walk.modules); i++) {
        walk.module = RARRAY_AREF(walk.modules, i);
        walk.module_name = rb_mod_name(walk.module);
        if (!NIL_P(walk.module_name))
            mh_each_variable(walk.module, write_variable, &walk);
    }
    write_each(out, mh_globals_and_thread_locals(threads));
    for (long i = 0; i < RARRAY_LEN(walk.procs); i++) {
        if (instances_of(&walk, RARRAY_AREF(walk.procs, i)) <= MOST_INSTANCES)
            write_each(out, mh_captured_variables(RARRAY_AREF(walk.procs, i)));
    }
    st_free_table(walk.instances);
}
