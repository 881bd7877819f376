#include "control/socket_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/settings.h"

enum { BACKLOG = 128, KIND = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK };

/* Another user may have created a folder or a link of that name first, so check what is there. */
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
                         (long)getpid(), mw_settings.started) >= room) {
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
    const char *chosen = mw_settings.options.sockets;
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

int mw_socket_file_probe(const struct sockaddr_un *address)
{
    int fd = socket(AF_UNIX, KIND, 0);
    if (fd < 0)
        return errno;

    int error = connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 ? 0 : errno;
    close(fd);
    return error;
}

/*
 * A socket that refuses connections is stale only if its process has ended, since a live one may be
 * between bind and listen. A file with our own pid is from before an exec.
 */
static bool is_stale(const struct sockaddr_un *address, const char *name)
{
    char *rest;
    long pid = strtol(name, &rest, 10);
    bool has_ended = pid > 0 && (pid == getpid() || (kill((pid_t)pid, 0) != 0 && errno == ESRCH));

    return has_ended && *rest == '-' && strstr(rest, ".sock") &&
           mw_socket_file_probe(address) == ECONNREFUSED;
}

static void remove_if_stale(const char *name, void *own_address)
{
    struct sockaddr_un other = *(const struct sockaddr_un *)own_address;
    char *other_name = strrchr(other.sun_path, '/') + 1;
    size_t room = sizeof(other.sun_path) - (size_t)(other_name - other.sun_path);

    if (strcmp(name, other_name) != 0 && (size_t)snprintf(other_name, room, "%s", name) < room &&
        is_stale(&other, name))
        unlink(other.sun_path);
}

void mw_socket_file_clear_stale(const struct sockaddr_un *address)
{
    struct sockaddr_un parent = *address;

    *strrchr(parent.sun_path, '/') = '\0';

    int folder = open(parent.sun_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        mw_each_name_in(folder, remove_if_stale, (void *)address);
        close(folder);
    }
}
