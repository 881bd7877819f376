/*
 * The control socket's file: FOLDER/mwrap-UID/PID-STARTED.sock, in a folder that only its user can
 * enter.
 */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

/* Listens in the first usable folder. Returns the socket, or -1 and sets errno. */
int mw_socket_file_open(struct sockaddr_un *address);

/* Removes the files beside this one whose processes have ended. */
void mw_socket_file_clear_stale(const struct sockaddr_un *address);

/* Connects and hangs up. Returns 0 or an errno. */
int mw_socket_file_probe(const struct sockaddr_un *address);
