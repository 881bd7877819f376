#include "control/server.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/fork.h"
#include "base/guard.h"
#include "base/libc.h"
#include "base/own_thread.h"
#include "base/say.h"
#include "base/settings.h"
#include "control/client.h"
#include "control/socket_file.h"
#include "control/vm_requests.h"

enum { MAX_CLIENTS = 32, TICK_MILLISECONDS = 2, LAST_MILLISECONDS = 500 };

static struct {
    mw_process process; /* where the thread runs; a child starts its own */
    pthread_t thread;
    bool has_thread;
    bool shares_descriptors; /* with the program, where the kernel or a sandbox allows nothing else
                              */
    struct mw_descriptor listener;
    _Atomic bool is_stopping;
    struct sockaddr_un address;
    sem_t has_tried;
    int error;
} server;

static struct mw_client clients[MAX_CLIENTS];

static bool take_own_descriptors(void)
{
    if (syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0)
        return true;
    if (unshare(CLONE_FILES) != 0)
        return false;
    mw_close_all_but(-1);
    return true;
}

static bool open_listener(void)
{
    server.listener = mw_descriptor_keep(mw_socket_file_open(&server.address));
    return server.listener.identity.open;
}

/*
 * If there is no free slot, this closes the client that is nearest to timing out while it sends or
 * receives.
 */
static struct mw_client *free_client(void)
{
    struct mw_client *slowest = NULL;

    for (struct mw_client *client = clients; client < clients + MAX_CLIENTS; client++) {
        bool is_slow = client->stage == MW_CLIENT_RECEIVING || client->stage == MW_CLIENT_SENDING;

        if (client->stage == MW_CLIENT_NONE)
            return client;
        if (is_slow && (!slowest || client->deadline < slowest->deadline))
            slowest = client;
    }
    if (slowest)
        mw_client_close(slowest);
    return slowest;
}

static void admit_client(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct mw_client *client = fd < 0 ? NULL : free_client();

    if (client)
        mw_client_open(client, fd);
    else if (fd >= 0)
        close(fd);
    else if (errno != EAGAIN)
        usleep(TICK_MILLISECONDS * 1000); /* the connection is still pending, so poll would spin */
}

/* With no client, poll has no timeout, so an idle socket costs no CPU. */
static void wait_for_events(int listener, struct pollfd *events)
{
    uint64_t now = mw_milliseconds();
    int timeout = -1;

    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        const struct mw_client *client = &clients[i];
        int wanted = client->stage == MW_CLIENT_RECEIVING ? POLLIN
                     : client->stage == MW_CLIENT_SENDING ? POLLOUT
                                                          : 0;
        int wait = wanted ? (int)(MW_MAX(client->deadline, now) - now) : TICK_MILLISECONDS;

        events[i] = (struct pollfd){mw_descriptor_number(&client->socket), (short)wanted};
        if (client->stage && (timeout < 0 || wait < timeout))
            timeout = wait;
    }
    events[MAX_CLIENTS] = (struct pollfd){listener, POLLIN};
    if (listener < 0)
        timeout = TICK_MILLISECONDS;
    poll(events, MAX_CLIENTS + 1, timeout);
}

/* Returns whether any client is left. */
static bool serve_once(int listener)
{
    struct pollfd events[MAX_CLIENTS + 1];
    unsigned wanted = 0;
    bool any = false;

    wait_for_events(listener, events);
    mw_suspend_hooks();
    for (size_t i = 0; i < MAX_CLIENTS; i++) {
        bool has_hung_up =
            events[i].revents & (POLLHUP | POLLERR) && clients[i].stage != MW_CLIENT_RECEIVING;

        if (clients[i].stage && (has_hung_up || mw_descriptor_number(&clients[i].socket) < 0))
            mw_client_close(&clients[i]);
    }
    if (events[MAX_CLIENTS].revents && mw_descriptor_number(&server.listener) >= 0)
        admit_client(listener);
    for (struct mw_client *client = clients; client < clients + MAX_CLIENTS; client++) {
        mw_client_advance(client);
        any |= client->stage != MW_CLIENT_NONE;
        if (client->stage == MW_CLIENT_AWAITS_RUBY)
            wanted |= client->vm_requests;
    }
    mw_vm_requests_withdraw(~wanted);
    mw_resume_hooks(MW_THREAD_OWN);
    return any;
}

static void serve(void)
{
    server.shares_descriptors = !take_own_descriptors();
    server.error = open_listener() ? 0 : errno;
    sem_post(&server.has_tried);
    if (server.error)
        return;
    mw_socket_file_clear_stale(&server.address);
    while (!server.is_stopping) {
        serve_once(server.listener.number);
        if (mw_descriptor_number(&server.listener) >= 0)
            continue;
        unlink(server.address.sun_path);
        if (!open_listener())
            break;
    }
    mw_descriptor_close(&server.listener);
    for (uint64_t end = mw_milliseconds() + LAST_MILLISECONDS;
         serve_once(-1) && mw_milliseconds() < end;)
        continue;
    mw_suspend_hooks();
    for (struct mw_client *client = clients; client < clients + MAX_CLIENTS; client++) {
        if (client->stage)
            mw_client_close(client);
    }
    mw_resume_hooks(MW_THREAD_OWN);
}

static int start_threads(void)
{
    int error = mw_vm_requests_open();

    sem_init(&server.has_tried, 0, 0);
    if (!error)
        error = mw_own_thread_start(&server.thread, serve);
    server.has_thread = !error;
    while (!error && sem_wait(&server.has_tried) != 0)
        continue;
    return error ? error : server.error;
}

/*
 * Stopping wakes the thread by connecting to its socket, which fails if someone has removed the
 * file.
 */
static bool old_thread_has_ended(void)
{
    struct timespec deadline = {.tv_sec = time(NULL) + 3};

    if (pthread_timedjoin_np(server.thread, NULL, &deadline) == 0)
        return true;
    mw_say("no control socket: the file of the last one was removed while it was in use.");
    server.is_stopping = false;
    server.error = ENOENT;
    return false;
}

static const char *remedy(void)
{
    if (!server.has_thread)
        return "Raise the limit on threads (`ulimit -u`, or the container's pids)";
    if (server.error == EMFILE || server.error == ENFILE)
        return "Raise `ulimit -n`";
    if (server.error == EAFNOSUPPORT || server.error == ENOSYS)
        return "Allow Unix sockets in the sandbox";
    return "Set MWRAP=sockets:FOLDER to a writable folder with a short path";
}

void mw_control_start(void)
{
    bool is_ours = server.process == mw_this_process();

    if (is_ours && !server.is_stopping)
        return;
    if (is_ours && server.has_thread && !old_thread_has_ended())
        return;
    if (server.process) {
        /* Only those in use, so that a forked worker does not touch the pages of the rest. */
        for (struct mw_client *client = clients; client < clients + MAX_CLIENTS; client++) {
            if (client->stage)
                memset(client, 0, sizeof(*client));
        }
        mw_clients_forget();
    }
    server = (__typeof__(server)){.process = mw_this_process()};
    server.error = start_threads();
    if (!server.error)
        return;
    mw_vm_requests_close();
    /* Only the first process reports this, or every child would repeat it. */
    if (mw_is_launched_process() || !mw_settings.launched_pid)
        mw_say("no control socket, so this process cannot be asked by its pid: %s. %s, or use "
               "--no-listen.",
               strerror(server.error), remedy());
}

void mw_control_stop(void)
{
    if (server.process != mw_this_process() || atomic_exchange(&server.is_stopping, true) ||
        server.error)
        return;
    mw_socket_file_probe(&server.address);
    mw_control_remove_file();
    mw_vm_requests_close();
}

void mw_control_remove_file(void)
{
    if (server.process == mw_this_process() && !server.error)
        unlink(server.address.sun_path);
}

void mw_control_close_inherited(void)
{
    if (!server.shares_descriptors)
        return;
    mw_descriptor_close(&server.listener);
    for (struct mw_client *client = clients; client < clients + MAX_CLIENTS; client++)
        mw_client_close_inherited(client);
    server.shares_descriptors = false;
}
