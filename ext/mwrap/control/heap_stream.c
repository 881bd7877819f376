#include "control/heap_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "copy/ruby_copy.h"
#include "scan/ledger_lines.h"
#include "vm/vm.h"

enum stage { CLOSED, WANTED, STARTING, STARTED };

static _Atomic enum stage stage;
static struct mw_ruby_copy dump;
static struct mw_descriptor listener;
static struct sockaddr_un address; /* abstract; the kernel picks the name */
static socklen_t address_size;

static bool has_peer(int fd, pid_t pid)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == pid;
}

/* Sends a descriptor, or with -1 receives one. Returns it, or -1. */
static int pass_descriptor(int connection, int fd)
{
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof(fd))] = {0};
    struct cmsghdr *header = (struct cmsghdr *)room;
    char byte = 0;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = room,
                             .msg_controllen = sizeof(room)};

    if (fd < 0) {
        if (recvmsg(connection, &message, 0) == 1 && header->cmsg_type == SCM_RIGHTS)
            memcpy(&fd, CMSG_DATA(header), sizeof(fd));
        return fd;
    }
    *header = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof(fd));
    return sendmsg(connection, &message, MSG_NOSIGNAL) == 1 ? fd : -1;
}

static int fetch_client_socket(const struct mw_ruby_copy *self, bool is_first)
{
    static const char head[] = "ok stream\n";
    int connection = socket(AF_UNIX, SOCK_STREAM, 0);

    if (connection < 0 || connect(connection, (struct sockaddr *)&address, address_size) != 0)
        return -1;

    int client = has_peer(connection, self->copy.host) ? pass_descriptor(connection, -1) : -1;
    bool is_ready = client >= 0 && fcntl(client, F_SETFL, 0) == 0 &&
                    (!is_first || send(client, head, sizeof(head) - 1, MSG_NOSIGNAL) > 0);
    return is_ready ? client : -1;
}

bool mw_heap_stream_open(bool is_forced)
{
    dump = (struct mw_ruby_copy){fetch_client_socket, .write_ledger_lines = mw_write_ledger_lines,
                                 .in_job = true, .copy.is_forced = is_forced};
    address = (struct sockaddr_un){AF_UNIX};
    address_size = sizeof(address);
    listener = mw_descriptor_keep(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (bind(listener.number, (struct sockaddr *)&address, sizeof(sa_family_t)) != 0 ||
        listen(listener.number, 8) != 0 ||
        getsockname(listener.number, (struct sockaddr *)&address, &address_size) != 0)
        return false;
    stage = WANTED;
    return true;
}

void mw_heap_stream_start(void)
{
    if (!atomic_compare_exchange_strong(&stage, &(enum stage){WANTED}, STARTING))
        return;
    mw_vm_look_for_ractor();
    if (mw_vm_has_other_ractors())
        snprintf(dump.copy.problem, sizeof(dump.copy.problem),
                 "it has started Ractors, which may be changing the heap as it is copied.");
    else
        mw_ruby_copy_start(&dump);
    stage = STARTED;
}

bool mw_heap_stream_advance(int client)
{
    if (stage != STARTED)
        return false;

    int connection =
        accept4(mw_descriptor_number(&listener), NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection >= 0) {
        if (has_peer(connection, dump.copy.pid))
            pass_descriptor(connection, client);
        close(connection);
    }
    return !mw_copy_has_ended(&dump.copy);
}

bool mw_heap_stream_should_retry(void)
{
    bool retries = stage == STARTED && mw_ruby_copy_should_retry(&dump);

    if (retries)
        stage = WANTED;
    return retries;
}

void mw_heap_stream_close_listener(void)
{
    mw_descriptor_close(&listener);
}

const char *mw_heap_stream_close(void)
{
    atomic_compare_exchange_strong(&stage, &(enum stage){WANTED}, CLOSED);
    while (stage == STARTING)
        usleep(1000);
    mw_heap_stream_close_listener();
    stage = CLOSED;
    if (dump.tries > 0 || dump.copy.problem[0])
        return mw_ruby_copy_close(&dump);
    return "Ruby reached no safe point in time, as during a long C call.";
}

void mw_heap_stream_forget(void)
{
    stage = CLOSED;
}
