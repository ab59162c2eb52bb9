/*
 * Closes connections whose clients are idle or too slow.
 *
 * libmicrohttpd restarts its timeout with every byte, so a client that sends a trickle could keep a
 * connection forever. At its connection limit it stops accepting, so idle clients could lock out
 * the rest. This module sets deadlines instead, and at the limit closes the longest-idle
 * connection.
 */
#pragma once

#include <microhttpd.h>

#include "common/util/heap.h"
#include "server/http/http.h"

struct connections {
    int64_t limit;
    int64_t idle_timeout;
    int64_t count;         /* excludes connections that have been shut down */
    struct heap deadlines; /* the connections that are waiting for their client to send */
    int64_t sequence;      /* breaks ties between deadlines in the same millisecond */
    struct timer *timer;
};

/* Returns the connection limit to give to libmicrohttpd. */
unsigned connections_open(struct connections *connections, uv_loop_t *loop,
                          const struct http_limits *limits);
/* Call this after libmicrohttpd has stopped. */
void connections_close(struct connections *connections);

/* Call this when a connection opens or closes. */
void connections_notify(struct connections *all, struct MHD_Connection *handle, void **state,
                        enum MHD_ConnectionNotificationCode code);

/* Call these as a request proceeds. The first returns false if the connection is over the limit. */
bool connections_on_headers(struct MHD_Connection *handle);
void connections_on_body(struct MHD_Connection *handle, size_t length);
void connections_on_request_complete(struct MHD_Connection *handle);
void connections_on_reply_sent(struct MHD_Connection *handle);
