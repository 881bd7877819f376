#include "live_dump.h"

#include <fcntl.h>
#include <ruby/io.h>
#include <ruby/version.h>
#include <string.h>
#include <time.h>

#include "live.h"

struct dump {
    struct mh_relay relay;
    long pid;
    void (*load_objspace)(void);
    FILE *out;
    st_table *owners; /* the Ractor, its threads and their running fibers */
    st_table *kept;   /* those, and what only their stacks hold */
};

static void note_owner(VALUE object, void *dump)
{
    if (mh_wraps(object, "ractor") || mh_wraps(object, "VM/thread") || mh_wraps(object, "fiber"))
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

/* The table may grow on the way, and st_foreach goes on to what is added. */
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

/* Ruby forgets the other threads in a fork, and all that their stacks hold would seem garbage. */
static VALUE tell_ruby_of_fork(struct dump *dump)
{
    static const rb_data_type_t type = {"other threads", {mark_kept}};

    rb_objspace_reachable_objects_from_root(note_root, dump);
    st_foreach(dump->owners, keep_references, (st_data_t)dump);
    rb_thread_atfork();
    st_foreach(dump->owners, drop_references, (st_data_t)dump);
    return rb_data_typed_object_wrap(0, dump->kept, &type);
}

/* From 3.4 on, rb_gc runs finalizers. The full collection that GC.stress causes leaves them be. */
static void collect_garbage(void)
{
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
    if (mh_wraps(owner, "VM/thread"))
        rb_ary_push(threads, owner);
    return ST_CONTINUE;
}

static void write_mark(const struct dump *dump, const char *part)
{
    fprintf(dump->out,
            "{\"type\":\"MWRAP\", \"part\":\"%s\", \"pid\":%ld, \"time\":%ld, \"gc_count\":%zu, "
            "\"ruby\":\"%s\"}\n",
            part, dump->pid, (long)time(NULL), rb_gc_count(), ruby_version);
    fflush(dump->out);
}

/* dump_all itself is in objspace.rb, which a postponed job cannot require. */
static void write_objects(VALUE io)
{
    VALUE arguments[] = {io, Qfalse, Qnil, INT2FIX(0)}; /* full, since, first shape */
    int count = RUBY_API_VERSION_CODE < 30200 ? 3 : 4;

    rb_funcallv(rb_path2class("ObjectSpace"), rb_intern("_dump_all"), count, arguments);
    rb_io_flush(io);
    fflush(rb_io_stdio_file(RFILE(io)->fptr));
}

/* Names come last, so that the objects which finding them takes are not in the dump. */
static VALUE write_all(VALUE argument)
{
    struct dump *dump = (struct dump *)argument;

    rb_gc_disable();
    dump->owners = st_init_numtable();
    dump->kept = st_init_numtable();

    VALUE kept = tell_ruby_of_fork(dump);
    dump->load_objspace();

    /* Before the pipe is made: garbage may close descriptors whose numbers are free here. */
    collect_garbage();

    int fd = mh_relay_start(&dump->relay);
    if (fd < 0 || !(dump->out = fdopen(fd, "w")))
        rb_sys_fail(NULL);
    write_mark(dump, "start");
    write_objects(rb_io_fdopen(fd, O_WRONLY, NULL));

    VALUE threads = rb_ary_new();
    st_foreach(dump->owners, add_thread, threads);
    mh_write_names(dump->out, threads);
    write_mark(dump, "end");
    mh_relay_finish(&dump->relay);
    RB_GC_GUARD(kept);
    return Qnil;
}

static VALUE describe(VALUE error)
{
    return mh_call(rb_eException, "to_s", error, Qundef);
}

bool mwrap_heap_write(int fd, long pid, void (*load_objspace)(void), char *problem, size_t room)
{
    struct dump dump = {{fd, problem, room}, pid, load_objspace};
    int raised = 0;

    rb_protect(write_all, (VALUE)&dump, &raised);
    if (!raised)
        return true;

    VALUE message = rb_protect(describe, rb_errinfo(), &raised);
    if (raised)
        snprintf(problem, room, "Ruby was interrupted");
    else
        snprintf(problem, room, "%.*s", (int)RSTRING_LEN(message), RSTRING_PTR(message));
    return false;
}
