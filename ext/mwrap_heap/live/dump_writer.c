/* Writes a heap dump of a running process, from a forked copy of it. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <ruby/io.h>
#include <ruby/ruby.h>
#include <ruby/version.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "copy/dump_request.h"
#include "internals.h"
#include "live.h"

/*
 * Variables are named for at most this many Procs of a block, or copies of a class. With more,
 * those are themselves what piles up, and whatever holds them is the better answer.
 */
enum { MOST_NAMED_COPIES = 4 };

/* To name every instance variable would double the length of a dump. */
enum { LEAST_NAMED_ENTRIES = 32, LEAST_NAMED_BYTES = 64 * 1024 };

struct dump {
    struct mw_dump_request request;
    int pipe[2];
    FILE *out;        /* writes to the pipe */
    st_table *owners; /* the Ractor, its threads and their running fibers */
    st_table *kept;   /* the owners, and the objects that they stop referring to at the fork */
    st_table *ended;  /* the threads that had ended before the fork */
};

static void note_owner(VALUE object, void *dump)
{
    if (mh_has_data_type(object, "ractor") || mh_has_data_type(object, "VM/thread") ||
        mh_has_data_type(object, "fiber"))
        st_insert(((struct dump *)dump)->owners, object, 0);
}

static void note_root(const char *kind, VALUE object, void *dump)
{
    if (strcmp(kind, "machine_context") != 0)
        note_owner(object, dump);
}

static void keep(VALUE object, void *dump)
{
    note_owner(object, dump);
    st_insert(((struct dump *)dump)->kept, object, 0);
}

static void drop(VALUE object, void *argument)
{
    const struct dump *dump = argument;

    if (!st_lookup(dump->owners, object, NULL))
        st_delete(dump->kept, &object, NULL);
}

/* `owners` may grow during this, and st_foreach then visits the new entries too. */
static int keep_references(st_data_t owner, st_data_t unused, st_data_t dump)
{
    (void)unused;
    st_insert(((struct dump *)dump)->kept, owner, 0);
    rb_objspace_reachable_objects_from(owner, keep, (void *)dump);
    return ST_CONTINUE;
}

static int drop_references(st_data_t owner, st_data_t unused, st_data_t dump)
{
    (void)unused;
    rb_objspace_reachable_objects_from(owner, drop, (void *)dump);
    return ST_CONTINUE;
}

static void mark_kept(void *kept)
{
    rb_mark_set(kept);
}

static int note_threads(void *start, void *end, size_t slot_size, void *threads)
{
    for (VALUE object = (VALUE)start; object < (VALUE)end; object += slot_size) {
        if (RBASIC(object)->flags && mh_has_data_type(object, "VM/thread"))
            st_insert(threads, object, 0);
    }
    return 0;
}

/* No method is called, since Ruby might then switch to a thread that the copy does not have. */
static void drop_living(VALUE thread, void *ended)
{
    st_delete(ended, &thread, NULL);
}

static int drop_living_threads(st_data_t owner, st_data_t unused, st_data_t ended)
{
    (void)unused;
    if (mh_has_data_type(owner, "ractor"))
        rb_objspace_reachable_objects_from(owner, drop_living, (void *)ended);
    return ST_CONTINUE;
}

/*
 * rb_thread_atfork discards the other threads, so all that only their stacks hold would become
 * garbage. This returns an object that keeps it alive.
 */
static VALUE atfork_keeping_threads(struct dump *dump)
{
    static const rb_data_type_t type = {"other threads", {mark_kept}};

    rb_objspace_reachable_objects_from_root(note_root, dump);
    st_foreach(dump->owners, keep_references, (st_data_t)dump);
    rb_objspace_each_objects(note_threads, dump->ended);
    st_foreach(dump->owners, drop_living_threads, (st_data_t)dump->ended);
    rb_thread_atfork();
    st_foreach(dump->owners, drop_references, (st_data_t)dump);
    return rb_data_typed_object_wrap(0, dump->kept, &type);
}

/* A full GC that runs no finalizers. From 3.4, rb_gc runs them, but GC.stress does not. */
static void collect_garbage(void)
{
    /* Objects that moved would lose their lines on Ruby 3.1, and moving them only doubles pages. */
    if (rb_respond_to(rb_mGC, rb_intern("auto_compact=")) &&
        RTEST(rb_funcall(rb_mGC, rb_intern("auto_compact"), 0)))
        rb_funcall(rb_mGC, rb_intern("auto_compact="), 1, Qfalse);
#if RUBY_API_VERSION_CODE >= 30400
    VALUE options = rb_hash_new();

    rb_hash_aset(options, ID2SYM(rb_intern("rgengc_allow_full_mark")), Qtrue);
    rb_funcallv_kw(rb_mGC, rb_intern("config"), 1, &options, RB_PASS_KEYWORDS);
    rb_funcall(rb_mGC, rb_intern("stress="), 1, Qtrue);
    rb_gc_enable();
    rb_ary_new();
    rb_gc_disable();
    rb_funcall(rb_mGC, rb_intern("stress="), 1, Qfalse);
#else
    rb_gc_enable();
    rb_gc();
    rb_gc_disable();
#endif
}

static int add_thread(st_data_t owner, st_data_t unused, st_data_t threads)
{
    (void)unused;
    if (mh_has_data_type(owner, "VM/thread"))
        rb_ary_push(threads, owner);
    return ST_CONTINUE;
}

struct walk {
    FILE *out;
    VALUE modules;
    VALUE procs;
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

/*
 * Writes the lines that say what ObjectSpace.dump_all does not: the variable or
 * constant that holds an object, and where a block is. The GC must be disabled.
 */
static void write_names(FILE *out, VALUE threads, st_table *ended)
{
    struct walk walk = {out, rb_ary_new(), rb_ary_new(), .large = st_init_numtable(),
                        .ended = ended};

    rb_objspace_each_objects(visit_page, &walk);
    write_modules(&walk);
    write_each(out, mh_globals_and_thread_locals(threads));
    write_procs(out, walk.procs);
    write_each(out, mh_main_scripts_variables());
}

/*
 * Ruby aborts if a write fails during a dump, as on a full disk. So Ruby writes to a pipe, and this
 * thread copies the pipe to the real output and reports any error.
 */
static void *copy_pipe_to_output(void *argument)
{
    static char buffer[1 << 16];
    const struct dump *dump = argument;

    for (ssize_t got; (got = read(dump->pipe[0], buffer, sizeof(buffer))) > 0;) {
        for (ssize_t done = 0, put; done < got; done += put) {
            ++*dump->request.writes;
            put = write(dump->request.output, buffer + done, (size_t)(got - done));
            ++*dump->request.writes;
            if (put < 0) {
                strncpy(dump->request.problem, strerror(errno), dump->request.problem_size - 1);
                syscall(SYS_exit_group, 1);
            }
        }
    }
    return NULL;
}

static void write_marker(const struct dump *dump, const char *part)
{
    fprintf(dump->out,
            "{\"type\":\"MWRAP\", \"part\":\"%s\", \"pid\":%ld, \"time\":%ld, \"gc_count\":%zu, "
            "\"ruby\":\"%s\"}\n",
            part, dump->request.pid, (long)time(NULL), rb_gc_count(), ruby_version);
    fflush(dump->out);
}

/* Calls the C half of dump_all. The rest is in objspace.rb, and a postponed job cannot require. */
static void write_objects(VALUE io)
{
    VALUE arguments[] = {io, Qfalse, Qnil, INT2FIX(0)}; /* full, since, first shape */
    int count = RUBY_API_VERSION_CODE < 30200 ? 3 : 4;

    rb_funcallv(rb_path2class("ObjectSpace"), rb_intern("_dump_all"), count, arguments);
    rb_io_flush(io);
    fflush(rb_io_stdio_file(RFILE(io)->fptr));
}

/* Names are written last, so that the objects made while finding them are not in the dump. */
static VALUE write_all(VALUE argument)
{
    struct dump *dump = (struct dump *)argument;

    rb_gc_disable();
    dump->owners = st_init_numtable();
    dump->kept = st_init_numtable();
    dump->ended = st_init_numtable();

    VALUE kept = atfork_keeping_threads(dump);
    dump->request.load_objspace();

    /*
     * Collect before the pipe exists. This copy has closed the process's descriptors, so the pipe
     * may reuse the number of one that a dead IO is about to close. A check, which asks only for
     * the ledger's lines, has just collected.
     */
    if (!dump->request.only_ledger_lines)
        collect_garbage();

    pthread_t copier;
    if (pipe(dump->pipe) != 0 ||
        (errno = pthread_create(&copier, NULL, copy_pipe_to_output, dump)) ||
        !(dump->out = fdopen(dump->pipe[1], "w")))
        rb_sys_fail(NULL);
    write_marker(dump, "start");
    if (dump->request.write_ledger_lines && !dump->request.write_ledger_lines(dump->out))
        rb_memerror();
    fflush(dump->out);
    if (!dump->request.only_ledger_lines) {
        write_objects(rb_io_fdopen(dump->pipe[1], O_WRONLY, NULL));

        VALUE threads = rb_ary_new();
        st_foreach(dump->owners, add_thread, threads);
        write_names(dump->out, threads, dump->ended);
    }
    write_marker(dump, "end");
    close(dump->pipe[1]);
    pthread_join(copier, NULL);
    RB_GC_GUARD(kept);
    return Qnil;
}

static VALUE message_of(VALUE error)
{
    return mh_bind_call(rb_eException, "to_s", error, Qundef);
}

/* mwrap.so finds this with dlsym. */
__attribute__((visibility("default"))) mw_dump_writer mwrap_heap_write;

bool mwrap_heap_write(const struct mw_dump_request *request)
{
    struct dump dump = {*request};
    int raised = 0;

    rb_protect(write_all, (VALUE)&dump, &raised);
    if (!raised)
        return true;

    VALUE message = rb_protect(message_of, rb_errinfo(), &raised);
    if (raised)
        snprintf(request->problem, request->problem_size, "Ruby was interrupted");
    else
        snprintf(request->problem, request->problem_size, "%.*s", (int)RSTRING_LEN(message),
                 RSTRING_PTR(message));
    return false;
}
