/* Writes a heap dump of a running process, from a forked copy of it. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <ruby/fiber/scheduler.h>
#include <ruby/io.h>
#include <ruby/ruby.h>
#include <ruby/version.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Before Ruby 3.3, this needs ruby.h first. */
#include <ruby/debug.h>

#include "copy/dump_request.h"
#include "internals.h"
#include "live.h"

struct dump {
    struct mw_dump_request request;
    int pipe[2];
    FILE *out;        /* writes to the pipe */
    st_table *owners; /* the Ractor, its threads and their running fibers */
    st_table *kept;   /* the owners, and the objects that they stop referring to at the fork */
    st_table *ended;  /* the threads that had ended before the fork */
    st_table *traces; /* the TracePoints that were enabled, whose hooks the copy has removed */
    bool has_deep_shapes;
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

static void note_object(VALUE object, struct dump *dump)
{
    if (mh_has_data_type(object, "VM/thread"))
        st_insert(dump->ended, object, 0);
    else if (mh_has_data_type(object, "tracepoint") && RTEST(rb_tracepoint_enabled_p(object)))
        st_insert(dump->traces, object, 0);
    else if (RB_TYPE_P(object, T_OBJECT) || RB_TYPE_P(object, T_CLASS) ||
             RB_TYPE_P(object, T_MODULE))
        dump->has_deep_shapes |= mh_has_many_variables(object);
}

static int note_page(void *start, void *end, size_t slot_size, void *dump)
{
    for (VALUE object = (VALUE)start; object < (VALUE)end; object += slot_size) {
        if (RBASIC(object)->flags && RBASIC_CLASS(object))
            note_object(object, dump);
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
 * An older Ruby keeps the fiber scheduler over a fork, and the dump's writes would go through it.
 * Removing it calls its `close`, which runs the program's tasks, so it has no methods meanwhile.
 */
static void remove_scheduler(void)
{
    VALUE scheduler = rb_fiber_scheduler_get();

    if (NIL_P(scheduler))
        return;

    VALUE class = RBASIC_CLASS(scheduler);

    rb_obj_reveal(scheduler, rb_cBasicObject);
    rb_fiber_scheduler_set(Qnil);
    rb_obj_reveal(scheduler, class);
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
    if (!dump->request.only_ledger_lines)
        rb_objspace_each_objects(note_page, dump);
    st_foreach(dump->owners, drop_living_threads, (st_data_t)dump->ended);
    rb_thread_atfork();
    remove_scheduler();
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

/*
 * Calls the C half of dump_all. The rest is in objspace.rb, and a postponed job cannot require.
 * Ruby follows each shape to its root, which takes minutes if they are deep.
 */
static void write_objects(VALUE io, bool with_shapes)
{
    VALUE first_shape = with_shapes ? INT2FIX(0) : Qfalse;
    VALUE arguments[] = {io, Qfalse, Qnil, first_shape}; /* after `full` and `since` */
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
    dump->traces = st_init_numtable();

    static const rb_data_type_t list_of_traces = {"TracePoints", {mark_kept}};
    VALUE kept = atfork_keeping_threads(dump);
    VALUE traces = rb_data_typed_object_wrap(0, dump->traces, &list_of_traces);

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
        write_objects(rb_io_fdopen(dump->pipe[1], O_WRONLY, NULL), !dump->has_deep_shapes);

        VALUE threads = rb_ary_new();
        st_foreach(dump->owners, add_thread, threads);
        mh_write_names(dump->out, threads, dump->ended, traces);
    }
    write_marker(dump, "end");
    close(dump->pipe[1]);
    pthread_join(copier, NULL);
    RB_GC_GUARD(kept);
    RB_GC_GUARD(traces);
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
