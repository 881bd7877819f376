#include "base/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { READ_SIZE = 64 * 1024 };

int mw_proc_open(const char *path)
{
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

void mw_proc_close(int fd)
{
    if (fd >= 0)
        syscall(SYS_close, fd);
}

bool mw_proc_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    return syscall(SYS_pread64, fd, bytes, size, offset) == (long)size;
}

/* Filters the whole lines after `kept`, and returns where the unfinished one then starts. */
static size_t filter_lines(struct mw_buffer *text, size_t kept, mw_line_filter *keep)
{
    char *line = text->bytes + kept;
    char *stop = text->bytes + text->length;

    for (char *end; (end = memchr(line, '\n', (size_t)(stop - line))); line = end + 1) {
        if (keep(line, end)) {
            memmove(text->bytes + kept, line, (size_t)(end + 1 - line));
            kept += (size_t)(end + 1 - line);
        }
    }
    memmove(text->bytes + kept, line, (size_t)(stop - line));
    text->length = kept + (size_t)(stop - line);
    text->bytes[text->length] = '\0';
    return kept;
}

int mw_proc_read_lines(const char *path, mw_line_filter *keep, struct mw_buffer *text)
{
    int fd = mw_proc_open(path);
    int error = fd < 0 ? errno : 0;
    size_t kept = 0;

    for (long length = 1; !error && length != 0;) {
        char *room = mw_buffer_reserve(text, READ_SIZE);

        length = room ? syscall(SYS_read, fd, room, READ_SIZE) : -1;
        if (length >= 0)
            text->length += (size_t)length;
        else if (!room || errno != EINTR)
            error = room ? errno : ENOMEM;
        if (length > 0)
            kept = filter_lines(text, kept, keep);
    }
    mw_proc_close(fd);
    return error;
}

const char *mw_proc_after_words(const char *text, unsigned words)
{
    while (words-- > 0) {
        text += strcspn(text, " ");
        text += strspn(text, " ");
    }
    return text;
}

uint64_t mw_proc_peak_rss(void)
{
    static const char key[] = "\nVmHWM:";
    char text[2048];
    size_t length = mw_proc_read_start(AT_FDCWD, "/proc/self/status", text, sizeof(text));
    const char *line = length ? strstr(text, key) : NULL;

    return line ? strtoull(line + strlen(key), NULL, 10) * 1024 : 0;
}

bool mw_peek(int memory, uintptr_t address, void *bytes, size_t size)
{
    struct iovec to = {bytes, size};
    struct iovec from = {(void *)address, size};

    if (memory >= 0)
        return mw_proc_read_at(memory, bytes, size, address);
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == (ssize_t)size;
}

size_t mw_proc_read_start(int folder, const char *path, char *text, size_t room)
{
    int fd = (int)syscall(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC);
    long length = fd < 0 ? 0 : syscall(SYS_read, fd, text, room - 1);

    mw_proc_close(fd);
    length = MW_MAX(length, 0);
    text[length] = '\0';
    return (size_t)length;
}

void mw_proc_read_thread(int tasks, pid_t id, const char *name, char *text, size_t room)
{
    char path[32];

    snprintf(path, sizeof(path), "%d/%s", id, name);
    mw_proc_read_start(tasks, path, text, room);
}

uint64_t mw_proc_rss(void)
{
    char statm[160];

    mw_proc_read_start(AT_FDCWD, "/proc/self/statm", statm, sizeof(statm));
    return strtoull(mw_proc_after_words(statm, 1), NULL, 10) * (uint64_t)getpagesize();
}
