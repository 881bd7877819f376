#include "trace/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/memory.h"
#include "base/say.h"
#include "base/settings.h"
#include "trace/zstd.h"

enum { LEVEL = 3, STACK_SIZE = 256 * 1024, PACKED_ROOM = MW_MAX_CHUNK + MW_MAX_CHUNK / 8 };

static struct mw_zstd zstd;
static size_t packer_size;
static _Atomic bool is_prepared;

static struct {
    char plain[MW_MAX_CHUNK];
    struct mw_chunk_header header;
    char packed[PACKED_ROOM];
    _Alignas(16) char stack[STACK_SIZE];
    char packer[];
} * work;

static struct {
    char path[PATH_MAX + 64];
    struct mw_trace_header header;
    uint64_t length; /* 0 until the file is there */
    uint64_t chunks;
    int error;
    enum mw_trace_ending ending;
} file;

bool mw_trace_file_prepare(void)
{
    bool has_zstd = mw_zstd_load(&zstd);

    packer_size = has_zstd ? zstd.packer_size(LEVEL) : 0;
    work = has_zstd ? mw_memory_map(sizeof(*work) + packer_size) : NULL;
    if (!work)
        mw_say("no trace: %s.", has_zstd ? "there is no memory for it" : MW_ZSTD_MISSING);
    is_prepared = work != NULL;
    return is_prepared;
}

bool mw_trace_file_is_prepared(void)
{
    return is_prepared;
}

void mw_trace_file_forget(void)
{
    memset(&file, 0, sizeof(file));
}

static int write_at(uint64_t offset, const void *bytes, size_t length)
{
    int fd = open(file.path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;

    int error = lseek(fd, (off_t)offset, SEEK_SET) < 0 ? errno : mw_write_all(fd, bytes, length);
    return close(fd) != 0 && !error ? errno : error;
}

static int create(void)
{
    if (!mw_settings_path(file.path, PATH_MAX, mw_settings.options.trace))
        return ENAMETOOLONG;
    mw_make_folders(file.path);
    file.header = (struct mw_trace_header){MW_TRACE_FIRST_LINE, MW_TRACE_OPEN, (uint32_t)getpid(),
                                           mw_settings.started};
    snprintf(file.header.program, sizeof(file.header.program), "%.80s",
             basename(mw_settings.program));

    /* A program that execs within a millisecond would get the same name, so try the next. */
    char *name = file.path + strlen(file.path);
    int error = EEXIST;
    for (uint64_t time = mw_settings.started; error == EEXIST; time++) {
        snprintf(name, 64, "/%ld-%" PRIu64 ".mwtrace", (long)getpid(), time);
        error = mw_write_new_file(file.path, 0666, (const char *)&file.header, sizeof(file.header));
    }
    file.length = error ? 0 : sizeof(file.header);
    return error;
}

/*
 * A static zstd context calls no malloc. It is set up anew each time, since a fork may have
 * interrupted its last use.
 */
static size_t pack(void)
{
    void *packer = zstd.place_packer(work->packer, packer_size);
    if (!packer)
        return SIZE_MAX;

    zstd.set(packer, MW_ZSTD_LEVEL, LEVEL);
    zstd.set(packer, MW_ZSTD_CHECKSUM, 1);
    return zstd.pack(packer, work->packed, PACKED_ROOM, work->plain, work->header.length);
}

static enum mw_trace_ending pack_and_append(void)
{
    size_t packed = pack();
    size_t length = sizeof(work->header) + packed;

    if (!file.length && (file.error = create()))
        return MW_TRACE_WRITE_FAILED;
    if (zstd.is_error(packed))
        return MW_TRACE_NO_MEMORY;
    if (file.length + length > mw_settings.options.trace_limit)
        return MW_TRACE_AT_LIMIT;
    work->header.packed_length = (uint32_t)packed;
    if ((file.error = write_at(file.length, &work->header, length)))
        return MW_TRACE_WRITE_FAILED;
    file.length += length;
    file.chunks++;
    return MW_TRACE_OPEN;
}

static void add(void)
{
    file.ending = pack_and_append();
}

static void end(void)
{
    static const char *const reasons[] = {
        [MW_TRACE_AT_LIMIT] = "it has reached its size limit (raise --trace-limit)",
        [MW_TRACE_WRITE_FAILED] = "it cannot be written: ",
        [MW_TRACE_NO_MEMORY] = "there is no memory for it",
    };

    file.header.ending = file.ending;
    file.header.chunks = file.chunks;
    if (file.length && truncate(file.path, (off_t)file.length) == 0)
        write_at(0, &file.header, sizeof(file.header));
    if (file.ending != MW_TRACE_EXITED)
        mw_say("the trace %.600s ends here, and the program runs on: %s%s", file.path,
               reasons[file.ending], file.error ? strerror(file.error) : "");
}

/*
 * The caller's stack may be small or nearly full. Cancellation is disabled, because malloc must not
 * be a cancellation point.
 */
static void run_on_own_stack(void (*routine)(void))
{
    static ucontext_t caller;
    static ucontext_t own;
    int saved_errno = errno;
    int cancel_state;
    sigset_t all;
    sigset_t old_mask;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old_mask);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    getcontext(&own);
    own.uc_stack = (stack_t){.ss_sp = work->stack, .ss_size = STACK_SIZE};
    own.uc_link = &caller;
    makecontext(&own, routine, 0);
    swapcontext(&caller, &own);
    pthread_setcancelstate(cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    errno = saved_errno;
}

enum mw_trace_ending mw_trace_file_add(const struct mw_chunk_start *start,
                                       uint8_t *const streams[MW_STREAMS])
{
    char *end_of_plain = mempcpy(work->plain, start, sizeof(*start));

    for (unsigned i = 0; i < MW_STREAMS; i++)
        end_of_plain = mempcpy(end_of_plain, streams[i], start->lengths[i]);
    work->header.length = (uint32_t)(end_of_plain - work->plain);
    run_on_own_stack(add);
    return file.ending;
}

void mw_trace_file_end(enum mw_trace_ending ending)
{
    /* Not through mw_say, whose buffers need more stack than a hook has probed. */
    static char message[] =
        "mwrap: no trace: there was no memory for it, or the program ran before mwrap was ready.\n";

    file.ending = ending;
    if (is_prepared)
        run_on_own_stack(end);
    else
        mw_say_text(&(struct mw_text){message, .length = sizeof(message) - 1});
}
