/*
 * Suspends connections whose TLS handshake is waiting for the client.
 *
 * With epoll, libmicrohttpd treats such a socket as ready until the handshake ends. One stalled
 * client would keep a CPU busy, and thousands that connect together would slow each other down.
 */
#pragma once

#include <microhttpd.h>

#include "common/os/loop.h"
#include "common/util/map.h"

struct handshakes {
    uv_loop_t *loop;
    struct timer *mhd_timer; /* started to make libmicrohttpd run */
    struct map runnable;     /* connections that libmicrohttpd handles in its next run */
    struct map waiting;      /* suspended connections */
};

/* Call this when a connection opens or closes. It ignores connections without TLS. */
void handshakes_notify(struct handshakes *handshakes, struct MHD_Connection *connection,
                       enum MHD_ConnectionNotificationCode code);

/* Call this after each MHD_run(). Suspends each unfinished handshake until it has I/O. */
void handshakes_suspend(struct handshakes *handshakes);

/* Call this before stopping libmicrohttpd, which cannot stop while a connection is suspended. */
void handshakes_close(struct handshakes *handshakes);
