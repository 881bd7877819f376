#include "control/socket_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/launch.h"

enum { BACKLOG = 128, KIND = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK };

/* Anyone may have made a folder or a link of that name first. */
static bool make_private_folder(const char *path)
{
    struct stat folder;

    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &folder) != 0)
        return false;
    errno = EACCES;
    return S_ISDIR(folder.st_mode) && folder.st_uid == geteuid() && (folder.st_mode & 077) == 0;
}

static bool bind_in(int listener, const char *parent, struct sockaddr_un *address)
{
    char *path = address->sun_path;
    size_t room = sizeof(address->sun_path);

    *address = (struct sockaddr_un){AF_UNIX};
    if ((size_t)snprintf(path, room, "%s/mwrap-%ld/%ld-%" PRIu64 ".sock", parent, (long)geteuid(),
                         (long)getpid(), mw_launch.started) >= room) {
        errno = ENAMETOOLONG;
        return false;
    }

    char *slash = strrchr(path, '/');
    *slash = '\0';
    if (!make_private_folder(path))
        return false;
    *slash = '/';
    return bind(listener, (const struct sockaddr *)address, sizeof(*address)) == 0;
}

int mw_socket_file_open(struct sockaddr_un *address)
{
    const char *chosen = mw_launch.options.sockets;
    int listener = socket(AF_UNIX, KIND, 0);

    if (listener < 0)
        return -1;

    /* A container with a read-only root still has /dev/shm. */
    bool bound = chosen[0]
                     ? bind_in(listener, chosen, address)
                     : bind_in(listener, "/tmp", address) || bind_in(listener, "/dev/shm", address);
    if (bound && listen(listener, BACKLOG) == 0)
        return listener;

    int error = errno;
    close(listener);
    errno = error;
    return -1;
}

int mw_socket_file_knock(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, KIND, 0);
    if (fd < 0)
        return errno;

    int error = connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 ? 0 : errno;
    close(fd);
    return error;
}

/* A living process may be between bind and listen. One with our pid was what exec'ed us. */
static bool is_stale(const struct sockaddr_un *address, const char *name)
{
    char *rest;
    long pid = strtol(name, &rest, 10);
    bool has_ended = pid > 0 && (pid == getpid() || (kill((pid_t)pid, 0) != 0 && errno == ESRCH));

    return has_ended && *rest == '-' && strstr(rest, ".sock") &&
           mw_socket_file_knock(address) == ECONNREFUSED;
}

void mw_socket_file_clear_stale(const struct sockaddr_un *address)
{
    _Alignas(struct dirent64) char entries[4096];
    const char *own_name = strrchr(address->sun_path, '/') + 1;
    struct sockaddr_un other = *address;
    char *name = other.sun_path + (own_name - address->sun_path);
    size_t room = sizeof(other.sun_path) - (size_t)(name - other.sun_path);

    *name = '\0';

    int folder = open(other.sun_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (ssize_t length; (length = getdents64(folder, entries, sizeof(entries))) > 0;) {
        for (ssize_t at = 0; at < length; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *found = ((struct dirent64 *)(entries + at))->d_name;

            if ((size_t)snprintf(name, room, "%s", found) < room && strcmp(name, own_name) != 0 &&
                is_stale(&other, name))
                unlink(other.sun_path);
        }
    }
    if (folder >= 0)
        close(folder);
}
