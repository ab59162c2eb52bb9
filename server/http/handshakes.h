/*
 * Within server/http: sets aside the connections whose TLS handshake waits for the client.
 * With epoll, libmicrohttpd takes such a socket for ready until the handshake ends, so one stalled
 * client would keep a core busy, and thousands that dial at once would slow each other down.
 */
#pragma once

#include <microhttpd.h>

#include "common/os/loop.h"
#include "common/util/map.h"

struct handshakes {
    uv_loop_t *loop;
    struct timer *daemon_timer; /* started to give the daemon a turn */
    struct map runnable;        /* connections that have the daemon's next turn */
    struct map waiting;         /* the suspended ones */
};

/* For each connection that starts or closes. One without TLS is ignored. */
void handshakes_notify(struct handshakes *handshakes, struct MHD_Connection *connection,
                       enum MHD_ConnectionNotificationCode code);

/* After each turn of the daemon. Suspends the unfinished ones, each until its socket is ready. */
void handshakes_suspend(struct handshakes *handshakes);

/* Before the daemon stops, which it cannot do while a connection is suspended. */
void handshakes_close(struct handshakes *handshakes);
