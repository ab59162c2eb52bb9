/*
 * Within server/http: ends the connections that keep the server waiting. libmicrohttpd's timeout
 * starts afresh with every byte, so a trickle would hold a connection for ever; and at its limit it
 * stops accepting, so silent clients would shut out the rest. Here they make way instead.
 */
#pragma once

#include <microhttpd.h>

#include "common/util/heap.h"
#include "server/http/http.h"

struct connections {
    int64_t limit;
    int64_t idle_timeout;
    int64_t count;         /* without those that have been ended */
    struct heap deadlines; /* those whose turn it is to send, by deadline */
    int64_t sequence;      /* orders the deadlines of one millisecond */
    struct timer *timer;
};

/* Returns how many sockets the daemon is to allow. */
unsigned connections_open(struct connections *connections, uv_loop_t *loop,
                          const struct http_limits *limits);
/* After the daemon has stopped. */
void connections_close(struct connections *connections);

/* For each connection that starts or closes. */
void connections_notify(struct connections *all, struct MHD_Connection *handle, void **state,
                        enum MHD_ConnectionNotificationCode code);

/* The steps of a request. The first returns false for a connection that there is no room for. */
bool connections_on_headers(struct MHD_Connection *handle);
void connections_on_body(struct MHD_Connection *handle, size_t length);
void connections_on_request_complete(struct MHD_Connection *handle);
void connections_on_reply_sent(struct MHD_Connection *handle);
