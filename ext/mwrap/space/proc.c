#include "space/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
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

int mw_proc_read(const char *path, struct mw_buffer *text)
{
    int fd = mw_proc_open(path);
    int error = fd < 0 ? errno : 0;

    for (long length = 1; !error && length != 0;) {
        char *room = mw_buffer_reserve(text, READ_SIZE);

        length = room ? syscall(SYS_read, fd, room, READ_SIZE) : -1;
        if (length >= 0)
            text->length += (size_t)length;
        else if (!room || errno != EINTR)
            error = room ? errno : ENOMEM;
    }
    mw_proc_close(fd);
    return error;
}
