#include "base/descriptor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/libc.h"

enum { TIMEOUT_MILLISECONDS = 10000 };

bool mw_host_keeps_standard_descriptors;

struct mw_file_identity mw_file_identity(int fd)
{
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return (struct mw_file_identity){0};
    return (struct mw_file_identity){true, status.st_dev, status.st_ino};
}

bool mw_descriptor_is_safe(int fd, struct mw_file_identity at_start)
{
    struct mw_file_identity now = mw_file_identity(fd);

    if (!now.open || !at_start.open)
        return false;
    return (now.device == at_start.device && now.inode == at_start.inode) ||
           (fd <= STDERR_FILENO && mw_host_keeps_standard_descriptors);
}

struct mw_descriptor mw_descriptor_keep(int fd)
{
    enum { HIGH_NUMBER = 900 };
    int moved = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, HIGH_NUMBER);

    if (moved >= 0) {
        syscall(SYS_close, fd);
        fd = moved;
    }
    return (struct mw_descriptor){fd, mw_file_identity(fd)};
}

int mw_descriptor_number(const struct mw_descriptor *descriptor)
{
    return descriptor->identity.open &&
                   mw_descriptor_is_safe(descriptor->number, descriptor->identity)
               ? descriptor->number
               : -1;
}

void mw_descriptor_close(struct mw_descriptor *descriptor)
{
    if (mw_descriptor_number(descriptor) >= 0)
        syscall(SYS_close, descriptor->number);
    /* A forked child closes every client's, and should not touch the pages of unused ones. */
    if (descriptor->identity.open)
        *descriptor = (struct mw_descriptor){0};
}

static int write_with_timeout(int fd, const char *bytes, size_t length)
{
    if (fd < 0)
        return EBADF; /* poll ignores a negative descriptor, and would wait for the whole timeout */
    while (length > 0) {
        struct pollfd target = {.fd = fd, .events = POLLOUT};
        int ready = poll(&target, 1, TIMEOUT_MILLISECONDS);
        if (ready == 0)
            return ETIMEDOUT;

        ssize_t written = ready < 0 ? -1 : write(fd, bytes, length);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            return errno;
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        }
    }
    return 0;
}

int mw_write_all(int fd, const char *bytes, size_t length)
{
    sigset_t signals;
    sigset_t old_mask;
    sigset_t pending;

    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &old_mask);
    sigpending(&pending);

    int error = write_with_timeout(fd, bytes, length);
    int raised = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
    if (raised && !sigismember(&pending, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    return error;
}

int mw_write_new_file(const char *path, unsigned mode, const char *bytes, size_t length)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno;

    int error = mw_write_all(fd, bytes, length);
    return close(fd) != 0 && !error ? errno : error;
}

void mw_close_all_but(int kept)
{
    struct rlimit limit;

    if ((kept <= 0 || syscall(SYS_close_range, 0, kept - 1, 0) == 0) &&
        syscall(SYS_close_range, kept + 1, ~0U, 0) == 0)
        return;
    getrlimit(RLIMIT_NOFILE, &limit);
    for (int fd = 0; (rlim_t)fd < MW_MIN(limit.rlim_cur, 1 << 20); fd++) {
        if (fd != kept)
            syscall(SYS_close, fd);
    }
}

void mw_make_folders(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    mkdir(path, 0777);
}

void mw_each_name_in(int folder, void (*visit)(const char *name, void *argument), void *argument)
{
    _Alignas(struct dirent64) char entries[4096];

    lseek(folder, 0, SEEK_SET);
    for (ssize_t length;
         (length = syscall(SYS_getdents64, folder, entries, sizeof(entries))) > 0;) {
        for (ssize_t at = 0; at < length; at += ((struct dirent64 *)(entries + at))->d_reclen)
            visit(((struct dirent64 *)(entries + at))->d_name, argument);
    }
}
