/* The state of the listener and of each request. Only files in server/http include this. */
#pragma once

#include <microhttpd.h>

#include "common/util/map.h"
#include "server/http/client_limits.h"
#include "server/http/connections.h"
#include "server/http/handshakes.h"
#include "server/http/http.h"

struct http {
    uv_loop_t *loop;
    struct http_settings settings;
    struct MHD_Daemon *mhd;
    struct watch *watch;
    struct timer *timer;
    struct map long_polls; /* struct request_state, by address */
    struct connections connections;
    struct handshakes handshakes;
    struct client_limits client_limits;
    struct http_traffic traffic;
    size_t suspended;
    bool resumed; /* a request was resumed since libmicrohttpd last started to run */
    bool draining;
};

struct request_state {
    struct http_request request; /* first, so that a cast converts between the two */
    struct http *http;
    struct MHD_Connection *connection;
    int64_t body_length;
    int64_t accepted_length; /* body_length without the bytes discarded after a refusal */
    int64_t synced_length;
    int sync_errno;
    struct request_usage usage;
    /* See http_override_query(). */
    const char *override_name;
    const char *override_value;
    bool handled;
    bool suspended;
    bool client_disconnected;
    uint64_t working_since; /* uv_hrtime() when the handler started or its long poll ended */

    struct strings headers; /* the reply's headers: names and values alternate */
    struct MHD_Response *response;
    unsigned status;

    struct timer *poll_timer;
    struct watch *disconnect_watch;
    long_poll_callback *poll_callback;
    void *poll_context;
};

/* Call this only from libmicrohttpd's callback for the request, which stays valid until resumed. */
void request_suspend(struct request_state *state);
/* Lets libmicrohttpd continue to read the body, or send state->response. */
void request_resume(struct request_state *state);
/* Replies 503 on a shutdown or a disconnect. Ends any long poll with LONG_POLL_ABORTED. */
void request_abort(struct request_state *state);
/* Appends to the body, or replies with an error. */
void body_append(struct request_state *state, const char *bytes, size_t length);
/* Suspends the request while its body file is synced, if enough of the file is not yet on disk. */
void body_sync_if_due(struct request_state *state);
void body_remove_file(struct request_state *state);
/* Replies with an error if a body of that length exceeds the route's or the client's limit. */
void body_check_length(struct request_state *state, int64_t length);
/* Sets how much of a resource the request uses. Over a limit, replies and returns false. */
bool request_reserve(struct request_state *state, enum resource resource, int64_t amount);
void request_release(struct request_state *state, enum resource resource);
