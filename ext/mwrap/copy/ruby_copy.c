#include "copy/ruby_copy.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/detours.h"
#include "base/elf.h"
#include "base/guard.h"
#include "base/next.h"
#include "copy/exec.h"
#include "ledger/shard.h"
#include "vm/features.h"
#include "vm/object_tracing.h"
#include "vm/ruby_api.h"
#include "vm/vm.h"

enum { PROBLEM_SIZE = 200, MOST_RESERVED = 16, BYTES_TO_FIND_AN_OWNER = 40 };

/*
 * Beside threads that do nothing but call malloc, most copies find its lock held, so there are many
 * short tries. The last is patient, in case the copy was only slow.
 */
enum { MOST_TRIES = 40, STUCK_MILLISECONDS = 50, LAST_STUCK_MILLISECONDS = 2000 };

/* In memory that the copy shares with the host. */
struct mw_dump_state {
    struct mw_copy_progress progress;
    bool has_opened_output; /* in this try or an earlier one */
    char problem[PROBLEM_SIZE];
    int reserved[MOST_RESERVED]; /* the descriptors that Ruby keeps for itself */
    size_t reserved_count;
};

static const struct mw_ruby_copy *this_copy; /* NULL in the host */

static _Noreturn void give_up(const char *what, const char *why)
{
    snprintf(this_copy->shared->problem, PROBLEM_SIZE, "%s: %s", what, why);
    syscall(SYS_exit_group, 1);
    __builtin_unreachable();
}

/* This must be asked in the host: Ruby denies that they are its own if the pid has changed. */
static void find_reserved_descriptors(struct mw_dump_state *shared)
{
    enum { MOST_DESCRIPTORS = 65536 };

    shared->reserved_count = 0;
    for (int fd = 0; fd < MOST_DESCRIPTORS && shared->reserved_count < MOST_RESERVED; fd++) {
        if (fd <= STDERR_FILENO || rb_reserved_fd_p(fd))
            shared->reserved[shared->reserved_count++] = fd;
    }
}

/*
 * Otherwise a connection that the program closes would stay open until the dump ends. Ruby goes on
 * using its own descriptors, so those are pointed at /dev/null, and their numbers are not reused.
 */
static void close_descriptors(const struct mw_dump_state *shared, int output)
{
    mw_close_all_but(output);

    int nothing = open("/dev/null", O_RDWR);
    for (size_t i = 0; i < shared->reserved_count; i++) {
        if (shared->reserved[i] != output)
            dup2(nothing, shared->reserved[i]);
    }
}

/* Ruby's compaction uses these signals for its read barrier. */
static void allow_faults(void)
{
    sigset_t faults;

    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    sigprocmask(SIG_UNBLOCK, &faults, NULL);
}

static int destroy_nothing(pthread_mutex_t *mutex)
{
    (void)mutex;
    return 0;
}

/*
 * Ruby's own fork stops its timer thread first. Here that thread may have held its lock, which
 * rb_thread_atfork destroys and makes anew, and Ruby aborts if destroying it fails.
 */
static void allow_held_locks(void)
{
    const char *name = "pthread_mutex_destroy";

    mw_detours_set(
        &(struct mw_detour){name, (uintptr_t)destroy_nothing, mw_find_definition(name, false)}, 1);
}

static void *find_writer(void)
{
    char own[PATH_MAX];
    char path[PATH_MAX + 16];

    if (!mw_elf_own_folder(own))
        give_up("mwrap.so is no longer where it was", strerror(errno));
    snprintf(path, sizeof(path), "%s/mwrap_heap.so", own);

    void *library = dlopen(path, RTLD_LAZY);
    void *writer = library ? dlsym(library, "mwrap_heap_write") : NULL;
    if (!writer)
        give_up("cannot load mwrap_heap.so", dlerror());
    return writer;
}

void mw_ruby_copy_resume(void)
{
    if (!this_copy)
        return;

    struct mw_dump_state *shared = this_copy->shared;
    mw_dump_writer *write_dump = find_writer();
    bool is_complete = write_dump(&(struct mw_dump_request){
        this_copy->output, this_copy->copy.host, mw_objspace_load, this_copy->write_ledger_lines,
        this_copy->only_ledger_lines, &shared->progress.writes, shared->problem, PROBLEM_SIZE});

    syscall(SYS_exit_group, !is_complete);
}

/* The dump is written from a postponed job, because Ruby runs no finalizer and no trap handler
 * there. */
static void become_copy(struct mw_ruby_copy *dump)
{
    this_copy = dump;
    mw_copy_enter(&dump->copy, &dump->shared->progress);
    if (!mw_is_recording())
        dump->write_ledger_lines = NULL;
    mw_tracking.is_paused = true;
    mw_vm.phase = MW_VM_ENDED;
    dump->output = dump->open_output(dump, !dump->shared->has_opened_output);
    if (dump->output < 0)
        give_up("there is nowhere to write to", strerror(errno));
    dump->shared->has_opened_output = true;
    dump->shared->progress.stuck_milliseconds =
        dump->tries < MOST_TRIES ? STUCK_MILLISECONDS : LAST_STUCK_MILLISECONDS;
    close_descriptors(dump->shared, dump->output);
    allow_faults();
    allow_held_locks();
    mw_vm_remove_all_hooks();
    if (!dump->in_job) {
        mw_vm_queue_job();
        rb_thread_check_ints();
    }
    mw_ruby_copy_resume();
}

/* Like fork(2), but with no signal at the child's exit. */
static pid_t clone_process(void *unused)
{
    (void)unused;
    return (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
}

void mw_ruby_copy_start(struct mw_ruby_copy *dump)
{
    static const struct mw_copy_kind kind = {"mwrap dump", "the heap dump", "an hour", 3600000};

    dump->copy.kind = &kind;
    if (mw_why_off(MW_FEATURE_HEAP)) {
        snprintf(dump->copy.problem, sizeof(dump->copy.problem),
                 "the heap dump cannot be made, because %s. Use ObjectSpace.dump_all.",
                 mw_why_off(MW_FEATURE_HEAP));
        return;
    }

    /* The copy's GC may write to any page of Ruby's heap, and so may the program meanwhile. */
    uint64_t needed =
        rb_gc_stat(rb_id2sym(rb_intern("heap_allocated_pages"))) * mw_heap_page_size();

    if (mw_is_recording())
        needed += BYTES_TO_FIND_AN_OWNER * mw_shards_record_count();
    if (dump->tries++ == 0) {
        void *shared = mw_next.mmap(NULL, sizeof(*dump->shared), PROT_READ | PROT_WRITE,
                                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

        dump->shared = shared == MAP_FAILED ? NULL : shared;
    }
    if (!dump->shared) {
        snprintf(dump->copy.problem, sizeof(dump->copy.problem),
                 "the heap dump has no memory to start.");
        return;
    }
    dump->shared->progress.stuck_milliseconds = 0;
    mw_end_copies_at_exec();
    find_reserved_descriptors(dump->shared);
    if (mw_copy_start(&dump->copy, needed, clone_process, NULL) == 0)
        become_copy(dump);
}

bool mw_ruby_copy_should_retry(struct mw_ruby_copy *dump)
{
    if (!dump->copy.slot)
        return false;
    mw_copy_close(&dump->copy);
    return WIFEXITED(dump->copy.status) && WEXITSTATUS(dump->copy.status) == MW_COPY_STUCK &&
           dump->shared->progress.writes == 0 && dump->tries < MOST_TRIES;
}

const char *mw_ruby_copy_close(struct mw_ruby_copy *dump)
{
    struct mw_copy *copy = &dump->copy;
    struct mw_dump_state *shared = dump->shared;

    mw_copy_close(copy);
    if (shared && copy->status && !shared->problem[0])
        snprintf(shared->problem, PROBLEM_SIZE, "the copy of the process exited with status %d",
                 WEXITSTATUS(copy->status));
    if (shared && copy->status && !copy->problem[0])
        snprintf(copy->problem, sizeof(copy->problem), "the heap dump failed: %.*s.",
                 (int)strcspn(shared->problem, "\n"), shared->problem);
    if (shared)
        mw_next.munmap(shared, sizeof(*shared));
    dump->shared = NULL;
    return copy->problem[0] ? copy->problem : NULL;
}
