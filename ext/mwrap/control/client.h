/* One connection to the control socket: a request, the work for it, and the answer. */
#pragma once

#include "base/buffer.h"
#include "base/descriptor.h"
#include "control/request.h"
#include "scan/scan.h"

struct mw_client {
    enum {
        MW_CLIENT_NONE,
        MW_CLIENT_RECEIVING,
        MW_CLIENT_AWAITS_RUBY,
        MW_CLIENT_AWAITS_TURN, /* for another client's scan or dump to end */
        MW_CLIENT_AWAITS_SCAN,
        MW_CLIENT_AWAITS_DUMP,
        MW_CLIENT_SENDING,
    } stage;
    struct mw_descriptor socket;
    uint64_t deadline; /* of this stage, in mw_milliseconds */
    char line[MW_MAX_REQUEST];
    size_t line_length;
    const struct mw_request *request;
    unsigned vm_requests; /* the VM requests that it waits for */
    bool ruby_was_busy;
    struct mw_scan scan;
    char head[320];
    struct mw_buffer body;
    size_t sent;
};

/* Takes ownership of the descriptor, which must be non-blocking. */
void mw_client_open(struct mw_client *client, int fd);

/* Does all that can be done without waiting. It may close the client. */
void mw_client_advance(struct mw_client *client);
void mw_client_close(struct mw_client *client);

/* In a forked child that shares its descriptors: closes them, and leaves the work to the parent. */
void mw_client_close_inherited(struct mw_client *client);

/*
 * Resets the shared state before a restart, or in a child, which has none of its parent's clients.
 */
void mw_clients_forget(void);
