#include "copy/tool.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/descriptor.h"
#include "base/libc.h"
#include "base/memory.h"

enum { ENDED, STARTING, RUNNING };
enum { PIPE_BYTES = 1 << 20, END_NANOSECONDS = 500000000 };

/* What the helper uses after mw_tool_start has returned. */
struct mw_tool_memory {
    _Alignas(16) char stack[64 * 1024];
    _Atomic pid_t state; /* the kernel sets ENDED */
};

struct job {
    struct mw_tool_memory *memory;
    struct mw_buffer words;
    struct mw_buffer environment;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    pid_t tool;
};

static struct mw_buffer pointers_to(struct mw_slice list)
{
    struct mw_buffer pointers = {0};

    for (const char *word = list.bytes; word < list.bytes + list.length; word += strlen(word) + 1)
        mw_buffer_add(&pointers, (const void *)&word, sizeof(word));
    mw_buffer_add(&pointers, (const void *)&(const char *){NULL}, sizeof(char *));
    return pointers;
}

static pid_t spawn(struct job *job)
{
    char *const *words = (char *const *)job->words.bytes;

    if (posix_spawnp(&job->tool, words[0], &job->files, &job->attributes, words,
                     (char *const *)job->environment.bytes) != 0)
        job->tool = -1;
    return job->tool;
}

/* A descriptor that can be read once the tool has ended, the host has, or mw_tool_close asks. */
static int open_endings(void)
{
    sigset_t endings;

    sigemptyset(&endings);
    sigaddset(&endings, SIGCHLD);
    sigaddset(&endings, SIGTERM);
    return signalfd(-1, &endings, 0);
}

/*
 * All its signals are blocked. It shares the caller's memory, and so its errno. Once the caller
 * runs again, it makes only system calls that cannot fail.
 */
static int run_helper(void *argument)
{
    struct job *job = argument;
    struct mw_tool_memory *memory = job->memory;
    struct signalfd_siginfo ending;
    int status = 0;

    prctl(PR_SET_NAME, "mwrap tool");
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    setpgid(0, 0); /* The host may trap a signal that is sent to its group. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);

    pid_t tool = spawn(job);

    if (tool < 0)
        return 0;
    mw_close_all_but(-1);

    int endings = open_endings();

    memory->state = RUNNING;
    syscall(SYS_futex, &memory->state, FUTEX_WAKE, 1);
    if (endings >= 0 && syscall(SYS_read, endings, &ending, sizeof(ending)) > 0)
        syscall(SYS_kill, tool, SIGKILL);
    syscall(SYS_wait4, tool, &status, 0, NULL);
    if (WIFSIGNALED(status))
        syscall(SYS_kill, syscall(SYS_getpid), SIGKILL);
    return (int)syscall(SYS_exit, 0);
}

static pid_t start_helper(void *argument)
{
    struct job *job = argument;
    struct mw_tool_memory *memory = job->memory;

    memory->state = STARTING;

    pid_t pid = clone(run_helper, memory->stack + sizeof(memory->stack),
                      CLONE_VM | CLONE_CHILD_CLEARTID, job, NULL, NULL, &memory->state);

    if (pid < 0) {
        /* Emulators and some sandboxes allow only ordinary children. */
        memory->state = ENDED;
        return spawn(job);
    }
    while (memory->state == STARTING)
        syscall(SYS_futex, &memory->state, FUTEX_WAIT, STARTING, NULL);
    return pid;
}

static bool describe(struct job *job, int output)
{
    sigset_t none;

    sigemptyset(&none);
    posix_spawnattr_setsigmask(&job->attributes, &none);
    posix_spawnattr_setflags(&job->attributes, POSIX_SPAWN_SETSIGMASK);
    return job->memory && !job->words.failed && !job->environment.failed &&
           !posix_spawn_file_actions_adddup2(&job->files, output, STDOUT_FILENO) &&
           !posix_spawn_file_actions_addopen(&job->files, STDIN_FILENO, "/dev/null", O_RDWR, 0) &&
           !posix_spawn_file_actions_adddup2(&job->files, STDIN_FILENO, STDERR_FILENO);
}

bool mw_tool_start(struct mw_tool *tool, struct mw_slice words, struct mw_slice environment)
{
    static const struct mw_copy_kind kind = {"mwrap tool", "the tool", "an hour", 3600000};
    int ends[2];

    *tool = (struct mw_tool){{&kind, .is_forced = true}, .pipe = -1};
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    tool->pipe = ends[0];
    fcntl(tool->pipe, F_SETFL, O_NONBLOCK);
    fcntl(tool->pipe, F_SETPIPE_SZ, PIPE_BYTES);
    tool->memory = mw_memory_map(sizeof(*tool->memory));

    struct job job = {tool->memory, pointers_to(words), pointers_to(environment)};

    posix_spawn_file_actions_init(&job.files);
    posix_spawnattr_init(&job.attributes);
    if (describe(&job, ends[1]))
        mw_copy_start(&tool->helper, 0, start_helper, &job);
    posix_spawnattr_destroy(&job.attributes);
    posix_spawn_file_actions_destroy(&job.files);
    mw_buffer_release(&job.words);
    mw_buffer_release(&job.environment);
    close(ends[1]);
    return job.tool > 0;
}

bool mw_tool_read(struct mw_tool *tool)
{
    bool has_ended = mw_copy_has_ended(&tool->helper);
    char piece[4096];

    if (has_ended) {
        mw_copy_close(&tool->helper);
        /* That is so in a fork of the host too, which must leave the pipe to its parent. */
        tool->was_killed = WIFSIGNALED(tool->helper.status);
    }
    if (tool->was_killed)
        return false;
    for (long got; (got = syscall(SYS_read, tool->pipe, piece, sizeof(piece))) > 0;)
        mw_buffer_add(&tool->output, piece, (size_t)got);
    return !has_ended;
}

void mw_tool_close(struct mw_tool *tool)
{
    struct mw_tool_memory *memory = tool->memory;

    if (tool->pipe >= 0)
        close(tool->pipe);
    /* If the helper were killed at once, the tool could pass to the host, as to any init. */
    if (memory && memory->state == RUNNING && tool->helper.host == getpid() &&
        kill(tool->helper.pid, SIGTERM) == 0)
        syscall(SYS_futex, &memory->state, FUTEX_WAIT, RUNNING,
                &(struct timespec){.tv_nsec = END_NANOSECONDS});
    mw_copy_close(&tool->helper);
    mw_buffer_release(&tool->output);
    /* A host that has changed its user cannot end the helper, which then keeps its stack. */
    if (memory && memory->state == ENDED)
        mw_memory_unmap(memory, sizeof(*memory));
}
