#include "control/client.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/guard.h"
#include "base/settings.h"
#include "control/heap_stream.h"
#include "control/vm_requests.h"
#include "ledger/tally.h"
#include "locate/focus.h"
#include "scan/filling.h"
#include "snapshot/facts.h"
#include "snapshot/snapshot.h"
#include "vm/gc.h"
#include "vm/object_tracing.h"

/* How long each stage may take, in milliseconds. */
enum { TIME_TO_RECEIVE = 2000, TIME_FOR_RUBY = 5000, TIME_FOR_TURN = 300000, TIME_TO_SEND = 20000 };

/* A stage that waits for a copy needs no deadline, because the copy has its own. */
enum { NO_DEADLINE = 0 };

/*
 * The client whose scan or heap dump is running. There is only one at a time, since each may double
 * the process's memory.
 */
static const struct mw_client *copying_client;

static void enter(struct mw_client *client, unsigned stage, uint64_t time)
{
    client->stage = stage;
    client->deadline = mw_milliseconds() + time;
}

static bool is_overdue(const struct mw_client *client)
{
    return mw_milliseconds() >= client->deadline;
}

static void answer(struct mw_client *client, const char *problem)
{
    if (problem) {
        mw_buffer_release(&client->body);
        snprintf(client->head, sizeof(client->head), "error %.300s\n", problem);
    } else {
        snprintf(client->head, sizeof(client->head), "ok %zu%s\n", client->body.length,
                 client->ruby_was_busy ? " busy" : "");
    }
    enter(client, MW_CLIENT_SENDING, TIME_TO_SEND);
}

void mw_client_open(struct mw_client *client, int fd)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    *client = (struct mw_client){.socket = mw_descriptor_keep(fd)};
    if (getsockopt(client->socket.number, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        (peer.uid == 0 || peer.uid == geteuid()))
        enter(client, MW_CLIENT_RECEIVING, TIME_TO_RECEIVE);
    else
        answer(client, "only the process's own user and root may ask it.");
}

static void take_request(struct mw_client *client, size_t length)
{
    client->request = mw_request_parse(client->line, length);
    client->vm_requests = client->request ? client->request->vm_requests : 0;
    if (!client->request) {
        answer(client, "that is no request that this version of mwrap knows.");
    } else if (client->request->kind == MW_ASKS_STOP && mw_settings.preloaded) {
        answer(client, "it was started under mwrap, and a preload cannot be taken out.");
    } else if (client->request->kind == MW_ASKS_HEAP) {
        enter(client, MW_CLIENT_AWAITS_TURN, TIME_FOR_TURN);
    } else {
        if (client->vm_requests)
            mw_vm_requests_ask(client->vm_requests);
        enter(client, MW_CLIENT_AWAITS_RUBY, TIME_FOR_RUBY);
    }
}

static void read_request(struct mw_client *client)
{
    ssize_t got = recv(client->socket.number, client->line + client->line_length,
                       sizeof(client->line) - client->line_length, 0);
    bool is_lost = got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);

    client->line_length += (size_t)MW_MAX(got, 0);

    const char *end = memchr(client->line, '\n', client->line_length);
    if (end)
        take_request(client, (size_t)(end - client->line));
    else if (client->line_length == sizeof(client->line))
        answer(client, "the request is too long.");
    else if (is_lost || is_overdue(client))
        answer(client, "the request was not finished.");
}

/* A snapshot's facts and its totals, with no walk over the blocks. */
static void add_status(struct mw_buffer *body)
{
    struct mw_totals totals = mw_tally_totals();
    struct mw_live_sum live = mw_tally_live();

    mw_facts_add(body, "request", getpid());
    mw_add_number(body, "live_bytes", live.bytes);
    mw_add_number(body, "live_blocks", live.blocks);
    mw_add_number(body, "bytes_allocated", totals.allocated);
    mw_add_number(body, "bytes_freed", totals.freed);
}

static void start_focus(void)
{
    mw_filling_start();
    mw_focus_generation = mw_gc_count();
    mw_focus_renew();
}

/*
 * For all but scans and heap dumps. Fills an empty buffer and returns NULL, or says what went
 * wrong.
 */
static const char *fill_body(enum mw_request_kind kind, struct mw_buffer *body)
{
    if (kind == MW_ASKS_STOP)
        return mw_is_recording() ? "Ruby reached no safe point in time, so tracking goes on."
                                 : NULL;
    if (!mw_is_recording())
        return "tracking has been stopped.";
    if (kind == MW_ASKS_OBJECTS_TRACED || kind == MW_ASKS_OBJECTS_UNTRACED) {
        const char *problem = kind == MW_ASKS_OBJECTS_TRACED ? mw_tracing_problem : NULL;

        if (mw_object_tracing_is_on() == (kind == MW_ASKS_OBJECTS_TRACED))
            return NULL;
        return problem ? problem : "Ruby reached no safe point in time.";
    }
    if (kind == MW_ASKS_RESET)
        mw_tally_reset();
    else if (kind == MW_ASKS_NEW_FOCUS)
        start_focus();
    else if (kind == MW_ASKS_FOCUS)
        mw_focus_renew();
    else if (kind == MW_ASKS_STATUS)
        add_status(body);
    else
        mw_snapshot_encode(body, "request", NULL);
    return body->failed ? "the process has no memory for the answer." : NULL;
}

static void await_ruby(struct mw_client *client)
{
    enum mw_request_kind kind = client->request->kind;

    client->ruby_was_busy = !mw_vm_requests_are_done(client->vm_requests);
    if (client->ruby_was_busy && !is_overdue(client))
        return;
    /*
     * A GC leaves a postponed job that frees many extensions' objects. Ruby serves a second request
     * only after that job, so waiting for one waits for the job.
     */
    if (client->vm_requests & MW_VM_REQUESTS_OF_GC && !client->ruby_was_busy)
        mw_vm_requests_ask(client->vm_requests = MW_VM_REQUEST_GC_STATS);
    else if (kind == MW_ASKS_HEAP)
        enter(client, MW_CLIENT_AWAITS_DUMP, NO_DEADLINE);
    else if (kind == MW_ASKS_SCAN || kind == MW_ASKS_SCAN_WITH_PEEKS)
        enter(client, MW_CLIENT_AWAITS_TURN, TIME_FOR_TURN);
    else
        answer(client, fill_body(kind, &client->body));
}

static const char *end_dump(const struct mw_client *client)
{
    const char *problem = mw_heap_stream_close();

    fcntl(mw_descriptor_number(&client->socket), F_SETFL,
          O_NONBLOCK); /* the copy switched it to blocking mode */
    copying_client = NULL;
    return problem;
}

static void end_scan(struct mw_client *client)
{
    if (copying_client == client && client->request->kind == MW_ASKS_HEAP) {
        end_dump(client);
    } else if (copying_client == client) {
        mw_scan_close(&client->scan);
        copying_client = NULL;
    }
}

static void ask_for_copy(struct mw_client *client)
{
    mw_vm_requests_ask(client->vm_requests);
    enter(client, MW_CLIENT_AWAITS_RUBY, TIME_FOR_RUBY);
}

static void start_dump(struct mw_client *client)
{
    if (mw_heap_stream_open(client->request->is_forced)) {
        ask_for_copy(client);
    } else {
        answer(client, "it could not open a socket for the dump.");
        end_dump(client);
    }
}

/*
 * The copy writes the status line and the dump itself. If it fails, an error line is appended to
 * whatever it wrote.
 */
static void await_dump(struct mw_client *client)
{
    if (mw_heap_stream_advance(client->socket.number))
        return;
    if (mw_heap_stream_should_retry()) {
        ask_for_copy(client);
        return;
    }

    const char *problem = end_dump(client);
    if (problem)
        answer(client, problem);
    else
        mw_client_close(client);
}

static void await_turn(struct mw_client *client)
{
    if (copying_client) {
        if (is_overdue(client))
            answer(client, "other scans and dumps have kept the process busy for too long.");
        return;
    }
    copying_client = client;
    if (client->request->kind == MW_ASKS_HEAP) {
        start_dump(client);
        return;
    }
    client->scan.peeks = client->request->kind == MW_ASKS_SCAN_WITH_PEEKS;
    client->scan.copy.is_forced = client->request->is_forced;
    if (mw_scan_start(&client->scan)) {
        enter(client, MW_CLIENT_AWAITS_SCAN, NO_DEADLINE);
    } else {
        answer(client, client->scan.copy.problem);
        end_scan(client);
    }
}

static void await_scan(struct mw_client *client)
{
    if (!mw_scan_has_ended(&client->scan))
        return;
    answer(client,
           mw_scan_collect(&client->scan, &client->body) ? NULL : client->scan.copy.problem);
    end_scan(client);
}

static void send_answer(struct mw_client *client)
{
    size_t head = strlen(client->head);
    size_t whole = head + client->body.length;
    ssize_t put = 1;

    while (put > 0 && client->sent < whole) {
        bool in_head = client->sent < head;
        const char *next =
            in_head ? client->head + client->sent : client->body.bytes + (client->sent - head);

        put = send(client->socket.number, next, (in_head ? head : whole) - client->sent,
                   MSG_NOSIGNAL);
        client->sent += (size_t)MW_MAX(put, 0);
    }
    if (put >= 0 || errno != EAGAIN || is_overdue(client))
        mw_client_close(client);
}

void mw_client_advance(struct mw_client *client)
{
    if (client->stage == MW_CLIENT_RECEIVING)
        read_request(client);
    if (client->stage == MW_CLIENT_AWAITS_RUBY)
        await_ruby(client);
    if (client->stage == MW_CLIENT_AWAITS_TURN)
        await_turn(client);
    if (client->stage == MW_CLIENT_AWAITS_SCAN)
        await_scan(client);
    if (client->stage == MW_CLIENT_AWAITS_DUMP)
        await_dump(client);
    if (client->stage == MW_CLIENT_SENDING)
        send_answer(client);
}

void mw_client_close(struct mw_client *client)
{
    char unread[4096];

    /*
     * Closing with unread input would reset the connection, and the client would lose the answer.
     */
    recv(mw_descriptor_number(&client->socket), unread, sizeof(unread), MSG_DONTWAIT);
    end_scan(client);
    mw_buffer_release(&client->body);
    mw_descriptor_close(&client->socket);
    client->stage = MW_CLIENT_NONE;
}

void mw_client_close_inherited(struct mw_client *client)
{
    mw_descriptor_close(&client->socket);
    mw_descriptor_close(&client->scan.result);
    if (client == copying_client)
        mw_heap_stream_close_listener();
}

void mw_clients_forget(void)
{
    copying_client = NULL;
    mw_heap_stream_forget();
}
