/*
 * The message with which the agent asks the launcher for a supervisor. It consists only of file
 * descriptors. The supervisor finds everything else in the spool.
 */
#pragma once

#include <stdbool.h>

/* The launcher inherits the socket on which it receives requests as this descriptor. */
#define LAUNCHER_SOCKET 3

enum launch_fd {
    LAUNCH_WAKE,    /* the write end of SPOOL_WAKE */
    LAUNCH_CONTROL, /* SPOOL_CONTROL */
    LAUNCH_SPOOL,   /* the spool directory, already locked */
    LAUNCH_SECRETS, /* see agent/job/secrets_fd.h; -1 for a job without secrets */
    LAUNCH_FD_COUNT,
};

struct launch_request {
    int fds[LAUNCH_FD_COUNT];
};

/* Sends one byte with the descriptors attached, and leaves them open. Sets errno on failure. */
bool launch_request_send(int socket, const struct launch_request *request);
/* Waits for a request. Returns false if the other end has closed the socket. */
bool launch_request_receive(int socket, struct launch_request *request);
/* Closes the descriptors in the order above, so the FIFOs are closed before the lock is free. */
void launch_request_close(struct launch_request *request);
