#include "copy/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/buffer.h"
#include "base/descriptor.h"
#include "base/libc.h"
#include "base/memory.h"

/* What the helper uses after mw_tool_start has returned. */
struct mw_tool_memory {
    _Alignas(16) char stack[64 * 1024];
    _Atomic pid_t is_starting; /* the kernel clears it if the helper dies */
};

struct job {
    struct mw_tool_memory *memory;
    struct mw_buffer words;
    struct mw_buffer environment;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    int error;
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
    pid_t pid;

    job->error = posix_spawnp(&pid, words[0], &job->files, &job->attributes, words,
                              (char *const *)job->environment.bytes);
    return job->error ? -1 : pid;
}

/*
 * It shares the caller's memory, and so its errno. Once the caller runs again, it makes only system
 * calls that cannot fail. They would if SIGCHLD were ignored.
 */
static int run_helper(void *argument)
{
    struct job *job = argument;
    struct mw_tool_memory *memory = job->memory;

    prctl(PR_SET_NAME, "mwrap tool");
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);

    pid_t pid = spawn(job);

    mw_close_all_but(-1);
    memory->is_starting = 0;
    syscall(SYS_futex, &memory->is_starting, FUTEX_WAKE, 1);
    if (pid > 0)
        syscall(SYS_wait4, pid, NULL, 0, NULL);
    return (int)syscall(SYS_exit, 0);
}

static pid_t start_helper(void *argument)
{
    struct job *job = argument;
    struct mw_tool_memory *memory = job->memory;

    memory->is_starting = 1;

    pid_t pid = clone(run_helper, memory->stack + sizeof(memory->stack),
                      CLONE_VM | CLONE_CHILD_CLEARTID, job, NULL, NULL, &memory->is_starting);

    /* Emulators and some sandboxes allow only ordinary children. */
    if (pid < 0)
        return spawn(job);
    while (memory->is_starting)
        syscall(SYS_futex, &memory->is_starting, FUTEX_WAIT, 1, NULL);
    return pid;
}

static int describe(struct job *job, int output)
{
    sigset_t none;

    sigemptyset(&none);
    posix_spawnattr_setsigmask(&job->attributes, &none);
    posix_spawnattr_setflags(&job->attributes, POSIX_SPAWN_SETSIGMASK);
    if (!job->memory || job->words.failed || job->environment.failed ||
        posix_spawn_file_actions_adddup2(&job->files, output, STDOUT_FILENO) ||
        posix_spawn_file_actions_addopen(&job->files, STDIN_FILENO, "/dev/null", O_RDWR, 0) ||
        posix_spawn_file_actions_adddup2(&job->files, STDIN_FILENO, STDERR_FILENO))
        return ENOMEM;
    return 0;
}

int mw_tool_start(struct mw_tool *tool, struct mw_slice words, struct mw_slice environment)
{
    static const struct mw_copy_kind kind = {"mwrap tool", "the tool", "an hour", 3600000};
    int ends[2];

    *tool = (struct mw_tool){{&kind, .is_forced = true}};
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    tool->output = ends[0];
    fcntl(tool->output, F_SETFL, O_NONBLOCK);
    tool->memory = mw_memory_map(sizeof(*tool->memory));

    struct job job = {tool->memory, pointers_to(words), pointers_to(environment)};

    posix_spawn_file_actions_init(&job.files);
    posix_spawnattr_init(&job.attributes);
    job.error = describe(&job, ends[1]);
    if (!job.error && mw_copy_start(&tool->helper, 0, start_helper, &job) < 0 && !job.error)
        job.error = EAGAIN;
    posix_spawnattr_destroy(&job.attributes);
    posix_spawn_file_actions_destroy(&job.files);
    mw_buffer_release(&job.words);
    mw_buffer_release(&job.environment);
    close(ends[1]);
    if (job.error)
        close(ends[0]);
    return job.error;
}

void mw_tool_close(struct mw_tool *tool)
{
    mw_copy_close(&tool->helper);
    if (tool->memory)
        mw_memory_unmap(tool->memory, sizeof(*tool->memory));
}
